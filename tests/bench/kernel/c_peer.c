// SPDX-License-Identifier: GPL-2.0
/*
 * The plain C way to fill in the first record, as a yardstick. It is as quick as
 * we could make it, and has no protection against races: do not use it.
 */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/perf_addrinfo.h>
#include <linux/sched/task_stack.h>
#include <linux/string.h>

#include "mm/slab.h"

static unsigned long module_address_address;
module_param(module_address_address, ulong, 0);
MODULE_PARM_DESC(module_address_address, "That of __module_address(), which is not exported");

static __always_inline void set_name(struct perf_addrinfo *info, const char *name)
{
	if (strscpy(info->name, name) < 0)
		info->flags |= PERF_ADDRINFO_FLAG_TRUNCATED;
}

/* These two are out of line so that the other types need no stack frame. */
static noinline void classify_linear(const void *addr, struct perf_addrinfo *info)
{
	const struct slab *slab;

	if (!virt_addr_valid(addr)) {
		info->type = PERF_ADDRINFO_KERNEL;
		return;
	}

	slab = virt_to_slab(addr);
	if (!slab) {
		info->type = PERF_ADDRINFO_LINEAR;
		return;
	}

	info->type = PERF_ADDRINFO_SLAB;
	set_name(info, slab->slab_cache->name);
}

static noinline void classify_modules(unsigned long addr, struct perf_addrinfo *info)
{
	typeof(__module_address) *module_address = (void *)module_address_address;
	const struct module *module = module_address(addr);
	unsigned int level;
	pte_t *entry;

	if (module) {
		info->type = PERF_ADDRINFO_MODULE;
		set_name(info, module->name);
		return;
	}

	entry = lookup_address(addr, &level);
	info->type = entry && pte_present(*entry) ? PERF_ADDRINFO_MODULE : PERF_ADDRINFO_VMALLOC;
}

static void classify(const struct perf_addrinfo_classifier *classifier, u64 addr,
		     struct perf_addrinfo *info, bool guest)
{
	const struct perf_addrinfo_image *image = &perf_addrinfo_image;

	if (unlikely(guest))
		info->type = addr ? PERF_ADDRINFO_KERNEL : PERF_ADDRINFO_INVALID;
	else if (addr < TASK_SIZE_MAX)
		info->type = addr >= PAGE_SIZE ? PERF_ADDRINFO_USER : PERF_ADDRINFO_INVALID;
	else if (addr - (unsigned long)task_stack_page(current) < THREAD_SIZE)
		info->type = PERF_ADDRINFO_OWN_STACK;
	else if (addr >= PAGE_OFFSET && addr < (unsigned long)high_memory)
		classify_linear((void *)addr, info);
	else if (addr >= (unsigned long)image->text && addr < (unsigned long)image->end)
		info->type = PERF_ADDRINFO_TEXT;
	else if (addr >= MODULES_VADDR && addr < MODULES_END)
		classify_modules(addr, info);
	else if (addr >= VMALLOC_START && addr <= VMALLOC_END)
		info->type = PERF_ADDRINFO_VMALLOC;
	else if (addr >= ~__VIRTUAL_MASK && !IS_ERR_VALUE(addr))
		info->type = PERF_ADDRINFO_KERNEL;
}

static const struct perf_addrinfo_classifier peer = {
	.owner = THIS_MODULE,
	.classify = classify,
};

static int __init peer_init(void)
{
	return module_address_address ? perf_register_addrinfo_classifier(&peer) : -EINVAL;
}
module_init(peer_init);

static void __exit peer_exit(void)
{
	perf_unregister_addrinfo_classifier(&peer);
}
module_exit(peer_exit);

MODULE_DESCRIPTION("An unprotected C classifier for the perf_addrinfo benchmark");
MODULE_LICENSE("GPL");
