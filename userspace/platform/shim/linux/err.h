/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_ERR_H
#define KGC_SHIM_ERR_H

#include <linux/compiler.h>

#define MAX_ERRNO 4095
#define ERR_PTR(error) ((void *)(long)(error))
#define PTR_ERR(pointer) ((long)(pointer))
#define IS_ERR(pointer) ((unsigned long)(pointer) >= (unsigned long)-MAX_ERRNO)

#endif
