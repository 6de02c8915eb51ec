/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_STRING_H
#define KGC_SHIM_STRING_H

#include <string.h>

#endif
