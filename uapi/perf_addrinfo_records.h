/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The two records, for a <linux/perf_event.h> that does not have them.
 * scripts/kinds writes the lists of types, flags and kinds.
 */
#ifndef _UAPI_PERF_ADDRINFO_RECORDS_H
#define _UAPI_PERF_ADDRINFO_RECORDS_H

#include <linux/perf_event.h>
#include <linux/types.h>

#ifndef PERF_ADDRINFO_NAME_LEN

/*
 * What the data address of a sample was when the sample was taken.
 */
enum perf_addrinfo_type {
	PERF_ADDRINFO_INVALID			= 0, /* No address, or not a pointer */
	PERF_ADDRINFO_USER			= 1,
	PERF_ADDRINFO_KERNEL			= 2, /* None of the others */
	PERF_ADDRINFO_LINEAR			= 3, /* The linear map */
	PERF_ADDRINFO_TEXT			= 4, /* The kernel image, with its data */
	PERF_ADDRINFO_VMALLOC			= 5,
	PERF_ADDRINFO_OWN_STACK			= 6, /* The sampled task's kernel stack */
	PERF_ADDRINFO_MODULE			= 7, /* name is the module's */
	PERF_ADDRINFO_SLAB			= 8, /* name is the cache's */

	PERF_ADDRINFO_MAX,			/* non-ABI */
};

enum perf_addrinfo_flag {
	PERF_ADDRINFO_FLAG_RACED		= 1U << 0, /* Changed meanwhile: a coarser answer */
	PERF_ADDRINFO_FLAG_TRUNCATED		= 1U << 1, /* name was cut */
	PERF_ADDRINFO_FLAG_MERGED		= 1U << 2, /* Other caches share this one */
	PERF_ADDRINFO_FLAG_DECODED		= 1U << 3, /* addr comes from attr.addr_decode */
	PERF_ADDRINFO_FLAG_READ			= 1U << 4, /* The decoded access reads */
	PERF_ADDRINFO_FLAG_WRITE		= 1U << 5, /* The decoded access writes */
	PERF_ADDRINFO_FLAG_CREDITED		= 1U << 6, /* It had finished, or was under way */
	PERF_ADDRINFO_FLAG_LOST			= 1U << 7, /* It overwrote its own address */
	PERF_ADDRINFO_FLAG_IDLE			= 1U << 8, /* No access: the CPU was idle */
	PERF_ADDRINFO_FLAG_HELD_BACK		= 1U << 9, /* No access: interrupts had been off */
};

#define PERF_ADDRINFO_NAME_LEN			32

/*
 * PERF_SAMPLE_ADDRINFO. The name is NUL-terminated, and unused bytes are zero.
 */
struct perf_addrinfo {
	__u32	type;				/* enum perf_addrinfo_type */
	char	name[PERF_ADDRINFO_NAME_LEN];
	__u32	flags;				/* enum perf_addrinfo_flag */
};

/*
 * Refines the type. A reader that does not know a kind falls back to the type.
 */
enum perf_addrinfo_kind {
	PERF_ADDRINFO_KIND_NONE			=  0, /* No address */
	PERF_ADDRINFO_KIND_NULL			=  1, /* The first page */
	PERF_ADDRINFO_KIND_NON_CANONICAL	=  2,
	PERF_ADDRINFO_KIND_ERR_PTR		=  3,
	PERF_ADDRINFO_KIND_USER			=  4,
	PERF_ADDRINFO_KIND_VMEMMAP		=  5, /* A struct page */
	PERF_ADDRINFO_KIND_EXCEPTION_STACK	=  6,
	PERF_ADDRINFO_KIND_ENTRY_AREA		=  7,
	PERF_ADDRINFO_KIND_FIXMAP		=  8,
	PERF_ADDRINFO_KIND_KASAN_SHADOW		=  9,
	PERF_ADDRINFO_KIND_GUEST		= 10, /* In a guest's address space */
	PERF_ADDRINFO_KIND_OTHER		= 11,
	PERF_ADDRINFO_KIND_PAGE_CACHE		= 12,
	PERF_ADDRINFO_KIND_ANON			= 13,
	PERF_ADDRINFO_KIND_PAGE_TABLE		= 14,
	PERF_ADDRINFO_KIND_LARGE_KMALLOC	= 15,
	PERF_ADDRINFO_KIND_HUGETLB		= 16,
	PERF_ADDRINFO_KIND_FREE			= 17, /* In the buddy allocator */
	PERF_ADDRINFO_KIND_RESERVED		= 18,
	PERF_ADDRINFO_KIND_PERCPU		= 19,
	PERF_ADDRINFO_KIND_KERNEL_PAGE		= 20, /* No more is known */
	PERF_ADDRINFO_KIND_CODE			= 21,
	PERF_ADDRINFO_KIND_RODATA		= 22,
	PERF_ADDRINFO_KIND_DATA			= 23,
	PERF_ADDRINFO_KIND_BSS			= 24,
	PERF_ADDRINFO_KIND_VMALLOC		= 25,
	PERF_ADDRINFO_KIND_IRQ_STACK		= 26,
	PERF_ADDRINFO_KIND_UNMAPPED		= 27,
	PERF_ADDRINFO_KIND_TASK_STACK		= 28,
	PERF_ADDRINFO_KIND_GENERATED		= 29, /* BPF, trampolines */
	PERF_ADDRINFO_KIND_OBJECT		= 30,
	PERF_ADDRINFO_KIND_METADATA		= 31, /* Red zone, padding */
	PERF_ADDRINFO_KIND_KFENCE		= 32,

	PERF_ADDRINFO_KIND_MAX,			/* non-ABI */
};

enum perf_addrinfo_field {
	PERF_ADDRINFO_HAS_OFFSET		= 1U << 0,
	PERF_ADDRINFO_HAS_SIZE			= 1U << 1,
	PERF_ADDRINFO_HAS_CPU			= 1U << 2,
	PERF_ADDRINFO_HAS_NODE			= 1U << 3,
	PERF_ADDRINFO_HAS_SITE			= 1U << 4,
	PERF_ADDRINFO_HAS_PFN			= 1U << 5,
};

/*
 * PERF_SAMPLE_ADDRINFO_DETAIL, which requires PERF_SAMPLE_ADDRINFO. A field
 * whose bit is clear in 'valid' is zero. So are insn_offset and width without
 * PERF_ADDRINFO_FLAG_CREDITED.
 */
struct perf_addrinfo_detail {
	__u16	kind;				/* enum perf_addrinfo_kind */
	__u16	node;				/* NUMA node of the memory */
	__u32	valid;				/* enum perf_addrinfo_field */
	__u32	cpu;				/* Owner of per-CPU memory */
	__s16	insn_offset;			/* From the IP to the credited instruction */
	__u16	width;				/* Of its access, in bytes, or 0 */
	__u64	offset;				/* From the start of the thing */
	__u64	size;				/* Of the thing */
	union {
		__u64	site;			/* Handle of the allocation site */
		__u64	pfn;			/* The frame that a struct page describes */
	};
};

#endif
#endif
