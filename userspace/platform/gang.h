/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef PLATFORM_GANG_H
#define PLATFORM_GANG_H

#include "platform/os.h"

void lk_gang_work(struct lk_gang *gang);
void lk_gang_dismiss(struct lk_gang *gang);

#endif
