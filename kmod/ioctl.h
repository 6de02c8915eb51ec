/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_IOCTL_H
#define KGC_IOCTL_H

#include <linux/fs.h>

extern const struct file_operations kgc_device_fops;

#endif
