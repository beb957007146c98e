// SPDX-License-Identifier: GPL-2.0
/*
 * The BPF way to name a cache, as a yardstick. It is not charged for getting the
 * name to user space, but only for reading it.
 */
#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kmem_cache {
	const char *name;
};

#pragma clang attribute pop

struct kmem_cache *bpf_get_kmem_cache(__u64 addr) __ksym;

char name[32];

SEC("perf_event")
int name_the_cache(struct bpf_perf_event_data *sample)
{
	struct kmem_cache *cache = bpf_get_kmem_cache(sample->addr);

	if (cache)
		bpf_probe_read_kernel_str(name, sizeof(name), cache->name);
	/* The sample goes on to the ring buffer, as it does without the program. */
	return 1;
}

char program_license[] SEC("license") = "GPL";
