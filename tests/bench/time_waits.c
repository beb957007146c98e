// SPDX-License-Identifier: GPL-2.0
/*
 * Times the two tracepoints of a wait for a lock in a dentry, with whatever is attached to them.
 */
#include <stdio.h>
#include <sys/ioctl.h>

#include "stopwatch.h"

int main(void)
{
	__u64 dentry;

	must(ioctl(stopwatch_fd(), STOPWATCH_GET_DENTRY, &dentry), "STOPWATCH_GET_DENTRY");
	printf("wait\t%llu\n", median_lap(TIME_LOCK_WAIT, -1, dentry).ticks);
	return 0;
}
