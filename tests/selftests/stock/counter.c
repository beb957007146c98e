// SPDX-License-Identifier: GPL-2.0
/*
 * Makes a counter of the module's look like an event that has the records.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "counter.h"

#define MAX_FD 1024
#define FLAG_IF(name, is_set) ((is_set) ? PERF_ADDRINFO_COUNTER_##name : 0)

static struct counter {
	int device;
	__u64 cookie, sample_type;
} counters[MAX_FD];

static struct counter *counter_of(int fd)
{
	return fd >= 0 && fd < MAX_FD && counters[fd].cookie ? &counters[fd] : NULL;
}

int counter_add(int device, struct perf_addrinfo_counter request)
{
	return ioctl(device, PERF_ADDRINFO_IOC_ADD_COUNTER, &request) ? -errno : 0;
}

/* The tracepoint fires where the sample is taken, so it is opened for the same tasks and CPU. */
static int open_tracepoint(int device, bool inherit, pid_t pid, int cpu)
{
	struct perf_event_attr attr = software_attr(ioctl(device, PERF_ADDRINFO_IOC_TRACEPOINT),
						    PERF_SAMPLE_RAW);

	attr.type = PERF_TYPE_TRACEPOINT;
	attr.inherit = inherit;
	return perf_event_open(&attr, pid, cpu, -1);
}

int counter_open(const struct perf_event_attr *attr, pid_t pid, int cpu)
{
	static unsigned int serial;
	const struct perf_addrinfo_counter request = {
		.type = attr->type,
		.flags = FLAG_IF(ADDR_DECODE, attr->addr_decode) | FLAG_IF(INHERIT, attr->inherit) |
			 FLAG_IF(EXCLUDE_USER, attr->exclude_user) |
			 FLAG_IF(EXCLUDE_KERNEL, attr->exclude_kernel) |
			 FLAG_IF(EXCLUDE_IDLE, attr->exclude_idle),
		.config = attr->config,
		.config1 = attr->config1,
		.config2 = attr->config2,
		.sample_period = attr->sample_period,
		.bp_type = attr->bp_type,
		.pid = pid,
		.cpu = cpu,
		.cookie = (__u64)getpid() << 32 | ++serial,
	};
	int device = open(PERF_ADDRINFO_DEVICE, O_RDONLY | O_CLOEXEC), fd;

	if (device < 0)
		return errno == ENOENT ? -ENODEV : -errno;

	fd = counter_add(device, request) ?: open_tracepoint(device, attr->inherit, pid, cpu);
	if (fd < 0 || fd >= MAX_FD) {
		close(device);
		return fd < 0 ? fd : -EMFILE;
	}
	counters[fd] = (struct counter){ device, request.cookie, attr->sample_type };
	return fd;
}

void counter_close(int fd)
{
	struct counter *counter = counter_of(fd);

	if (counter) {
		close(counter->device);
		counter->cookie = 0;
	}
}

bool counter_translate(int fd, struct raw_sample *sample)
{
	const struct counter *counter = counter_of(fd);
	struct perf_addrinfo_counter_sample raw;
	__u64 *next = sample->words;

	if (!counter || sample->header.type != PERF_RECORD_SAMPLE)
		return true;

	/* It follows its size. */
	memcpy(&raw, (char *)sample->words + sizeof(__u32), sizeof(raw));
	memset(sample->words, 0, 2 * sizeof(raw));
	if (counter->sample_type & PERF_SAMPLE_IP)
		*next++ = raw.ip;
	if (counter->sample_type & PERF_SAMPLE_ADDR)
		*next++ = raw.vaddr;
	memcpy(next, &raw.answer, sizeof(raw.answer));
	return raw.cookie == counter->cookie;
}
