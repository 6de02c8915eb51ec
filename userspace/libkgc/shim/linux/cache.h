/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_CACHE_H
#define KGC_SHIM_CACHE_H

#define ____cacheline_aligned __attribute__((__aligned__(64)))

#endif
