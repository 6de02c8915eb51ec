// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <linux/miscdevice.h>
#include <linux/mmu_notifier.h>
#include <linux/module.h>

#include "heap.h"

static_assert(BITS_PER_LONG == 64);

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kgc",
	.fops = &kgc_device_fops,
};

static int __init kgc_init(void)
{
	int err;

	kgc_quota_init();
	kgc_vectors_init();
	err = kgc_heaps_init();
	if (err)
		return err;
	err = kgc_netlink_init();
	if (err)
		goto exit_heaps;
	err = misc_register(&device);
	if (err)
		goto exit_netlink;
	return 0;

exit_netlink:
	kgc_netlink_exit();
exit_heaps:
	kgc_heaps_exit();
	return err;
}

/* Every heap holds a file of ours, and so the module: none is left by now. */
static void __exit kgc_exit(void)
{
	misc_deregister(&device);
	kgc_netlink_exit();
	kgc_heaps_exit();
	/* A thread lets go of its heap's file a few instructions before it has left its gate. */
	synchronize_rcu_tasks();
	mmu_notifier_synchronize();
}

module_init(kgc_init);
module_exit(kgc_exit);

MODULE_DESCRIPTION("Garbage collector driven by the page tables' dirty bits");
MODULE_LICENSE("Dual MIT/GPL");
