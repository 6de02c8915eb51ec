/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_NOSPEC_H
#define KGC_SHIM_NOSPEC_H

/* In one address space there is nothing for speculation to leak. */
#define array_index_nospec(index, size) (index)

#endif
