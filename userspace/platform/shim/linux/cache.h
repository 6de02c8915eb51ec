/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_CACHE_H
#define KGC_SHIM_CACHE_H

#define L1_CACHE_BYTES 64
#define ____cacheline_aligned __attribute__((__aligned__(L1_CACHE_BYTES)))

#endif
