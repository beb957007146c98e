// SPDX-License-Identifier: GPL-2.0
/*
 * Lets a kernel survive the patching of its text under multi-threaded QEMU.
 *
 * The kernel patches an instruction behind a breakpoint. QEMU can keep its
 * translation of that breakpoint after the last write has replaced it, if
 * another CPU runs the code just then. The result is "Oops: int3" where memory
 * has no int3. One more write to the byte makes QEMU translate it again.
 */
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/text-patching.h>
#include <linux/uaccess.h>

#include <asm/special_insns.h>

/* A breakpoint that is in memory may be that of the next patch, or may be there to stay. */
#define MAX_RETRIES 1000

static atomic_t retries, recoveries;
module_param_named(recoveries, recoveries.counter, int, 0444);
MODULE_PARM_DESC(recoveries, "How often it has happened");

/* Not write_cr0(), which refuses to let go of write protection. */
static void rewrite(u8 *byte)
{
	unsigned long cr0 = read_cr0();

	asm volatile("mov %1, %%cr0; lock orb $0, %0; mov %2, %%cr0"
		     : "+m"(*byte) : "r"(cr0 & ~X86_CR0_WP), "r"(cr0));
}

static int on_trap(struct notifier_block *block, unsigned long reason, void *data)
{
	struct pt_regs *regs = ((struct die_args *)data)->regs;
	u8 *place, bytes[2];

	if (reason != DIE_INT3 || user_mode(regs))
		return NOTIFY_DONE;

	/* The kernel never patches with the instruction's long form. */
	place = (u8 *)regs->ip - INT3_INSN_SIZE;
	if (copy_from_kernel_nofault(bytes, place - 1, sizeof(bytes)) ||
	    !memcmp(bytes, "\xcd\x03", sizeof(bytes)))
		return NOTIFY_DONE;
	if (bytes[1] == INT3_INSN_OPCODE && atomic_inc_return(&retries) > MAX_RETRIES)
		return NOTIFY_DONE;

	rewrite(place);
	regs->ip = (unsigned long)place;
	atomic_inc(&recoveries);
	return NOTIFY_STOP;
}

static struct notifier_block trap_notifier = { .notifier_call = on_trap };

static int __init stale_breakpoint_init(void)
{
	return register_die_notifier(&trap_notifier);
}
module_init(stale_breakpoint_init);

MODULE_DESCRIPTION("Recovers from breakpoints that QEMU has failed to forget");
MODULE_LICENSE("GPL");
