// SPDX-License-Identifier: GPL-2.0
/*
 * The records are only for those who may profile the kernel, and lookups only
 * for those with CAP_PERFMON.
 */
#include <sys/syscall.h>

#include "detail.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"

FIXTURE(permissions) {
	int paranoid_fd;
	long original;
};

FIXTURE_VARIANT(permissions) {
	int paranoid;
	bool perfmon;
	int result;
};

FIXTURE_VARIANT_ADD(permissions, paranoid_2) { .paranoid = 2, .result = -EACCES };
FIXTURE_VARIANT_ADD(permissions, paranoid_2_with_perfmon) { .paranoid = 2, .perfmon = true };
FIXTURE_VARIANT_ADD(permissions, paranoid_1) { .paranoid = 1 };

FIXTURE_SETUP(permissions)
{
	SKIP_UNLESS_SUPPORTED();
	self->original = read_number(_metadata, PARANOID);
	self->paranoid_fd = open(PARANOID, O_WRONLY);
	ASSERT_LT(0, dprintf(self->paranoid_fd, "%d", variant->paranoid));
}

FIXTURE_TEARDOWN(permissions)
{
	lseek(self->paranoid_fd, 0, SEEK_SET);
	EXPECT_LT(0, dprintf(self->paranoid_fd, "%ld", self->original));
}

TEST_F(permissions, exclude_kernel_makes_no_difference)
{
	struct perf_event_attr attr = page_fault_attr(ADDR_AND_INFO);

	NEEDS_PATCHES("no event has the records");
	drop_capabilities(_metadata, variant->perfmon);
	EXPECT_EQ(variant->result, event_try_open(attr));
	attr.exclude_kernel = 1;
	EXPECT_EQ(variant->result, event_try_open(attr));

	/* It is the record that is refused, and not the event. */
	attr.sample_type = PERF_SAMPLE_ADDR;
	EXPECT_EQ(0, event_try_open(attr));
}

TEST_F(permissions, the_table_of_sites_goes_with_the_records)
{
	char byte;
	int device;

	drop_capabilities(_metadata, variant->perfmon);
	device = open(PERF_ADDRINFO_DEVICE, O_RDONLY);
	EXPECT_EQ(variant->result, device < 0 || read(device, &byte, 1) < 0 ? -errno : 0);
}

TEST_F(permissions, a_lookup_needs_perfmon_even_on_a_file_that_root_opened)
{
	int device = open_device(_metadata);
	struct perf_addrinfo_answer answer;
	__u64 addr = 0;

	drop_capabilities(_metadata, variant->perfmon);
	EXPECT_EQ(variant->perfmon ? 1 : -EACCES, look_up(device, &addr, &answer, 1));
}

TEST_HARNESS_MAIN
