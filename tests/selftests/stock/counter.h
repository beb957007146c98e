/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Makes a counter of the module's look like an event that has the records.
 */
#ifndef ADDRINFO_COUNTER_H
#define ADDRINFO_COUNTER_H

#include "../event.h"
#include "perf_addrinfo_counter.h"

/* Returns 0 or a negative errno. */
int counter_add(int device, struct perf_addrinfo_counter request);

/* Returns the descriptor of an event on addrinfo:answer, or a negative errno. */
int counter_open(const struct perf_event_attr *attr, pid_t pid, int cpu);

/* These two take any event, and leave alone one that is not from counter_open(). */
void counter_close(int fd);
/* Returns false for a sample of another counter. What the module cannot know is 0. */
bool counter_translate(int fd, struct raw_sample *sample);

#endif
