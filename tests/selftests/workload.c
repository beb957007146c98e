// SPDX-License-Identifier: GPL-2.0
/*
 * Not a test: runs the fixture's loop on two CPUs at once, for tools to profile.
 * Both use the same two objects, whose cache, address and physical address it prints.
 */
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "fixture_uapi.h"

static __u64 hold_object(const char *cache, int *fixture)
{
	struct fixture_region region = { .source = FIXTURE_SLAB_OBJECT, .size = LOOP_OBJECT_SIZE };

	snprintf(region.name, sizeof(region.name), "%s", cache);
	/* So that an object lies in one page. */
	region.align = LOOP_OBJECT_SIZE;
	*fixture = open("/dev/" FIXTURE_NAME, O_RDWR);
	if (*fixture < 0 || ioctl(*fixture, FIXTURE_GET_REGION, &region))
		err(1, "/dev/" FIXTURE_NAME);

	printf("%s %#llx %#llx\n", cache, region.start, region.physical);
	fflush(stdout);
	return region.start;
}

int main(int argc, char **argv)
{
	struct fixture_loop loop = { .rounds = 20000 };
	int fixture, status = 0;
	cpu_set_t only;
	pid_t child;
	time_t end;

	if (argc != 2)
		errx(2, "usage: workload SECONDS");

	loop.objects[LOOP_FIRST_CACHE] = hold_object("fixture_first", &fixture);
	loop.objects[LOOP_SECOND_CACHE] = hold_object("fixture_second", &fixture);

	child = fork();
	CPU_ZERO(&only);
	CPU_SET(!child, &only);
	if (child < 0 || sched_setaffinity(0, sizeof(only), &only))
		err(1, "cannot run on CPUs 0 and 1");

	for (end = time(NULL) + atoi(argv[1]); time(NULL) <= end; loop.seed++) {
		if (ioctl(fixture, FIXTURE_LOOP, &loop))
			err(1, "FIXTURE_LOOP");
	}
	if (child)
		wait(&status);
	return !!status;
}
