/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef PLATFORM_OWNER_H
#define PLATFORM_OWNER_H

#include "platform/os.h"

/* Before a safepoint takes back unused slots, which kgcctl may have seen counted as allocated. */
void lk_owner_note_allocation(struct kgc_os *os);
/* KGC_IOC_STOPPED. The caller has the heap's lock, as it had for the pause. */
void lk_owner_stopped(struct kgc_os *os, const struct kgc_ioc_stopped *stop);

#endif
