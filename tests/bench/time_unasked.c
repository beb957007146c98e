// SPDX-License-Identifier: GPL-2.0
/*
 * Times what the patches could slow down for someone who does not use them.
 */
#include <stdio.h>

#include "stopwatch.h"

int main(void)
{
	printf("sample\t%llu\n", median_lap(TIME_SAMPLE, open_event(0, false), 0x1000).ticks);
	printf("kmalloc\t%llu\n", median_lap(TIME_KMALLOC, -1, 0).ticks);
	printf("kfree\t%llu\n", median_lap(TIME_KFREE, -1, 0).ticks);
	printf("free slab\t%llu\n", median_lap(TIME_FREE_SLAB, -1, 0).ticks);
	return 0;
}
