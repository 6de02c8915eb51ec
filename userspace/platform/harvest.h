/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef PLATFORM_HARVEST_H
#define PLATFORM_HARVEST_H

#include "platform/os.h"

/* Whether the scan works on the heap as it is registered now; if not, errno says why. */
bool lk_harvest_works(struct kgc_os *os);
void lk_harvest_disarm(struct kgc_os *os, const struct kgc_ioc_refill *refill);
void lk_harvest_tidy(struct kgc_os *os);

#endif
