/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_IOCTL_H
#define KGC_IOCTL_H

#include <linux/fs.h>

struct kgc_os;

extern const struct file_operations kgc_device_fops;

/* Makes the call that is in the mailbox of the caller's heap. The caller holds no lock. */
void kgc_mailbox_serve(struct kgc_os *os);

#endif
