// SPDX-License-Identifier: GPL-2.0
/*
 * Times one overflow of an event, from where a PMU's driver would report it.
 */
#include <linux/file.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <linux/uaccess.h>

#include "stopwatch.h"

static unsigned long overflow_address;
module_param(overflow_address, ulong, 0);
MODULE_PARM_DESC(overflow_address, "The address of perf_event_overflow(), which is not exported");

static struct perf_event *event_of(const struct file *file)
{
	return strcmp(file_dentry(file)->d_name.name, "[perf_event]") ? NULL : file->private_data;
}

int time_sample(int event_fd, struct lap *lap)
{
	typeof(perf_event_overflow) *overflow = (void *)overflow_address;
	struct pt_regs regs = { .ip = lap->ip, .cs = __KERNEL_CS, .flags = lap->cpu_flags };
	struct perf_sample_data data = {};
	struct perf_event *event;

	CLASS(fd, file)(event_fd);

	event = fd_empty(file) ? NULL : event_of(fd_file(file));
	if (!event || !overflow)
		return -EINVAL;

	memset64((u64 *)&regs, lap->registers, offsetof(struct pt_regs, orig_ax) / sizeof(u64));
	/* Or the core would throttle the event. */
	event->hw.interrupts = 0;
	perf_sample_data_init(&data, lap->addr, 1);
	lap->ticks = TICKS_OF(overflow(event, &data, &regs));

	lap->addr = data.addr;
#ifdef CONFIG_PERF_EVENTS_ADDRINFO
	lap->type = data.addrinfo.type;
	lap->flags = data.addrinfo.flags;
	memcpy(lap->name, data.addrinfo.name, sizeof(lap->name));
#endif
	return 0;
}

int time_read(struct lap *lap)
{
	char byte;
	long err;

	lap->ticks = TICKS_OF(err = copy_from_kernel_nofault(&byte, (void *)lap->addr, 1));
	return err;
}
