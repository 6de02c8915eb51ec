/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGCCTL_USER_H
#define KGCCTL_USER_H

#include "panel.h"

/* Calls @fn for each heap on the user back end that we may see. The panel lasts for that call. */
void user_for_each(void (*fn)(struct panel *panel, void *data), void *data);

#endif
