// SPDX-License-Identifier: GPL-2.0
/*
 * A kernel in miniature, with a function for each way in which a type reaches an access.
 * test_inference.py compiles it for each architecture, and knows which fields each one touches.
 */

#include "toy_kernel.h"

struct table the_table;
struct task_struct *current_task;
struct counters *dynamic_counters;

/* The compiler may assume nothing about a weak function. */
[[gnu::weak]] void touch(void)
{
	asm volatile("" ::: "memory");
}

[[gnu::weak]] void register_device(struct device *device)
{
	asm volatile("" :: "r" (device));
}

[[gnu::weak]] struct device *find_device(int id)
{
	struct device *found;

	asm volatile("" : "=r" (found));
	return found;
}

[[gnu::weak]] void take_lock(struct lock *lock)
{
	lock->word = 1;
}

long of_argument(int unused, struct device *device)
{
	return device->errors;
}

long through_pointers(struct request *request)
{
	return request->device->driver->version;
}

long of_result(void)
{
	return find_device(1)->errors;
}

long from_a_stack_slot(struct device *device)
{
	asm volatile("" : "+m" (device));
	touch();
	asm volatile("" : "+m" (device));
	return device->errors;
}

long of_a_global(void)
{
	return the_table.devices[2]->errors;
}

long by_index(unsigned long index)
{
	return the_table.devices[index]->errors;
}

long of_an_element(struct request *requests, unsigned long index)
{
	return requests[index].length;
}

long of_current(void)
{
	return get_current()->pid;
}

long of_this_cpu(void)
{
	return this_cpu_read(dynamic_counters->bytes);
}

long in_a_loop(struct device *device)
{
	long sum = 0;

	for (; device; device = device->parent)
		sum += device->errors;
	return sum;
}

long after_a_branch(struct device *device, int id)
{
	if (id)
		device = find_device(id);
	touch();
	return device->errors;
}

long of_a_container(struct link *link)
{
	struct device *device = (void *)link - __builtin_offsetof(struct device, link);

	register_device(device);
	return device->errors;
}

long by_its_use(void *cookie)
{
	register_device(cookie);
	return ((struct device *)cookie)->errors;
}

long with_no_type(void *cookie)
{
	return ((struct device *)cookie)->errors;
}

long of_two_types(struct device *device, struct request *request, int which)
{
	long *either = which ? &device->errors : &request->length;

	asm volatile("" : "+r" (either));
	return *either;
}

long used_in_another_branch(void *cookie, int is_device)
{
	if (!is_device)
		return ((struct request *)cookie)->length;
	register_device(cookie);
	return 0;
}

long behind_a_null_test(struct request *request)
{
	void *private = request;

	asm(SPARE_UNLESS_NULL : "+r" (private) :: "cc");
	return ((struct device *)private)->errors;
}

long locks_a_device(struct device *device)
{
	take_lock(&device->lock);
	return 0;
}

long of_an_unlisted_global(void)
{
	return first_device.errors;
}

long registers_it(void)
{
	register_device(&first_device);
	return 0;
}

long of_a_name(const char *name)
{
	return name[3];
}

long of_an_unlisted_array(unsigned long index)
{
	return unlisted[index];
}
