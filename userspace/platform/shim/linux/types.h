/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_TYPES_H
#define KGC_SHIM_TYPES_H

/*
 * This directory stands in for the little of the kernel's library that kmod/gc/ uses. None of it
 * calls malloc or stdio, since it runs while other threads are stopped.
 */
#include_next <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

typedef __u8 u8;
typedef __u16 u16;
typedef __u32 u32;
typedef __u64 u64;
typedef __s32 s32;
typedef __s64 s64;

#endif
