// SPDX-License-Identifier: GPL-2.0
/*
 * The device through which the benchmark times kernel code.
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "stopwatch.h"

static int time_one(const struct stopwatch_run *run, struct lap *lap)
{
	switch (run->subject) {
	case TIME_SAMPLE:
		return time_sample(run->event_fd, lap);
	case TIME_KMALLOC:
		return time_kmalloc(lap);
	case TIME_KFREE:
		return time_kfree(lap);
	case TIME_FREE_SLAB:
		return time_free_slab(lap);
	case TIME_FREE_PAGE:
		return time_free_page(lap);
	case TIME_READ:
		return time_read(lap);
	case TIME_LOCK_WAIT:
		return time_wait(lap);
	default:
		return -EINVAL;
	}
}

static int run_laps(const struct stopwatch_run __user *user_run)
{
	struct stopwatch_run run;
	struct lap __user *laps;
	struct lap lap;
	int err;

	if (copy_from_user(&run, user_run, sizeof(run)))
		return -EFAULT;

	laps = u64_to_user_ptr(run.laps);
	for (u64 i = 0; i < run.count; i++) {
		if (copy_from_user(&lap, &laps[i], sizeof(lap)))
			return -EFAULT;
		err = time_one(&run, &lap);
		if (err)
			return err;
		if (copy_to_user(&laps[i], &lap, sizeof(lap)))
			return -EFAULT;
		cond_resched();
	}
	return 0;
}

static long stopwatch_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;

	switch (command) {
	case STOPWATCH_RUN:
		return run_laps((void __user *)argument);
	case STOPWATCH_GET_DENTRY:
		return put_user((unsigned long)file_dentry(file), (u64 __user *)argument);
	default:
		return -ENOTTY;
	}
}

static const struct file_operations stopwatch_operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = stopwatch_ioctl,
};

static struct miscdevice stopwatch_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = STOPWATCH_NAME,
	.fops = &stopwatch_operations,
};
module_misc_device(stopwatch_device);

MODULE_DESCRIPTION("Times samples and the slab allocator for the perf_addrinfo benchmark");
MODULE_LICENSE("GPL");
