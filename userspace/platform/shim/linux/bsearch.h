/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_BSEARCH_H
#define KGC_SHIM_BSEARCH_H

#include <stdlib.h>

#endif
