/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Opens perf events and reads samples from their ring buffers.
 */
#ifndef ADDRINFO_EVENT_H
#define ADDRINFO_EVENT_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/types.h>

#include "arch.h"

#define ADDR_AND_INFO (PERF_SAMPLE_ADDR | PERF_SAMPLE_ADDRINFO)
#define BOTH_RECORDS (ADDR_AND_INFO | PERF_SAMPLE_ADDRINFO_DETAIL)

struct event {
	int fd;
	struct perf_event_mmap_page *ring;
};

struct raw_sample {
	struct perf_event_header header;
	__u64 words[1024];
};

/* The body of a sample of an event with BOTH_RECORDS, or less the detail with ADDR_AND_INFO. */
struct answer {
	__u64 addr;
	struct perf_addrinfo info;
	struct perf_addrinfo_detail detail;
};

struct perf_event_attr software_attr(__u64 config, __u64 sample_type);
struct perf_event_attr watchpoint_attr(__u64 addr, __u64 sample_type);

/* Returns a descriptor or a negative errno. It may bind the caller to its CPU. */
int perf_event_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group);

/* These return 0 or a negative errno. */
int event_open_on(struct event *event, struct perf_event_attr attr, pid_t pid, int cpu, int group);
int event_open(struct event *event, struct perf_event_attr attr);
int event_try_open(struct perf_event_attr attr);

void event_close(struct event *event);

/* These return false when the buffer has no more samples. */
bool event_next_sample(struct event *event, struct raw_sample *sample);
bool event_next_body(struct event *event, void *body, size_t size);
bool event_next_answer(struct event *event, struct answer *answer);

#endif
