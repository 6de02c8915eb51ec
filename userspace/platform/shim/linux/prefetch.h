/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_PREFETCH_H
#define KGC_SHIM_PREFETCH_H

#define prefetch(address) __builtin_prefetch(address)

#endif
