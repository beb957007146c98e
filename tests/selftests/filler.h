/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Loads any number of modules, as renamed copies of one that does nothing.
 */
#ifndef ADDRINFO_FILLER_H
#define ADDRINFO_FILLER_H

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fixture_uapi.h"

#define FILLER_ORIGINAL	FIXTURE_FILLER_PREFIX "000000"
#define FILLER_FORMAT	FIXTURE_FILLER_PREFIX "%06u"

/* These two return as the system calls do. */
static inline int load_filler(unsigned int number)
{
	static char original[1 << 20], copy[sizeof(original)];
	char name[sizeof(FILLER_ORIGINAL)];
	static size_t size;

	if (!size) {
		FILE *module = popen("cat $(modinfo -n " FILLER_ORIGINAL ")", "r");

		if (!module)
			return -1;
		size = fread(original, 1, sizeof(original), module);
		pclose(module);
	}

	snprintf(name, sizeof(name), FILLER_FORMAT, number % 1000000);
	memcpy(copy, original, size);
	for (char *at = copy; (at = memmem(at, copy + size - at, FILLER_ORIGINAL, sizeof(name)));)
		at = mempcpy(at, name, sizeof(name));
	return syscall(SYS_init_module, copy, size, "");
}

static inline int unload_filler(unsigned int number)
{
	char name[sizeof(FILLER_ORIGINAL)];

	snprintf(name, sizeof(name), FILLER_FORMAT, number % 1000000);
	return syscall(SYS_delete_module, name, O_NONBLOCK);
}

#endif
