// SPDX-License-Identifier: GPL-2.0
/*
 * The macros and inline functions that only the patched back end needs.
 */
#include <linux/mm.h>

#include <asm/stacktrace.h>

#include "helpers.h"

bool addrinfo_helper_kfence_peek(unsigned long addr, struct kfence_peek *object)
{
	return kfence_peek(addr, object);
}

/* Both are 0 if the CPU has never been up. */
void addrinfo_helper_irq_stack(unsigned int cpu, unsigned long *start, unsigned long *end)
{
#ifdef CONFIG_ARM64
	*end = (unsigned long)per_cpu(irq_stack_ptr, cpu) + IRQ_STACK_SIZE;
#else
	*end = PAGE_ALIGN((unsigned long)READ_ONCE(per_cpu(hardirq_stack_ptr, cpu)));
#endif
	*start = *end ? *end - IRQ_STACK_SIZE : 0;
}

int addrinfo_helper_register_pcpu_chunk_notifier(struct notifier_block *block)
{
	return IS_ENABLED(CONFIG_PERCPU_CHUNK_NOTIFIER) ? register_pcpu_chunk_notifier(block) : 0;
}

void addrinfo_helper_unregister_pcpu_chunk_notifier(struct notifier_block *block)
{
	if (IS_ENABLED(CONFIG_PERCPU_CHUNK_NOTIFIER))
		unregister_pcpu_chunk_notifier(block);
}
