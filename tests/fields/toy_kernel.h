/* SPDX-License-Identifier: GPL-2.0 */
/* The types of toy_kernel.c and toy_module.c. */

struct lock {
	int word;
};

struct link {
	struct link *next, *prev;
};

struct driver {
	long flags, version;
};

struct device {
	long id, errors;
	struct lock lock;
	struct link link;
	struct driver *driver;
	struct device *parent;
	long spare[5];
};

struct request {
	struct device *device;
	long start, spare, length, done;
};

struct table {
	long count;
	struct device *devices[8];
};

struct task_struct {
	long state, pid;
};

struct counters {
	long packets, bytes;
};

extern struct task_struct *current_task;
/* BTF leaves these out, as it does most variables of a distribution's kernel. */
extern struct device first_device;
extern long unlisted[8];

struct device *find_device(int id);

/* SPARE_UNLESS_NULL is what a compiler makes of "request ? request->spare : NULL". */
#ifdef __x86_64__
#define SPARE_UNLESS_NULL "test %0, %0; jz 1f; mov 16(%0), %0; 1:"
#define this_cpu_read(variable) (*(__seg_gs long *)(unsigned long)&(variable))
#define get_current() ((struct task_struct *)this_cpu_read(current_task))
#else
#define SPARE_UNLESS_NULL "cbz %0, 1f; ldr %0, [%0, 16]; 1:"
#define read_register(name) __builtin_arm_rsr64(#name)
#define this_cpu_read(variable) (*(long *)((void *)&(variable) + read_register(tpidr_el1)))
#define get_current() ((struct task_struct *)read_register(sp_el0))
#endif
