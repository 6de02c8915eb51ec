/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGCCTL_CENSUS_H
#define KGCCTL_CENSUS_H

#include "panel.h"

/* Counts objects from the maps in the heap's window, as the module does. NULL if the heap went. */
json_t *census_take(const struct panel *panel, const struct kgc_status *status);

#endif
