/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBKGC_API_ENVIRONMENT_H
#define LIBKGC_API_ENVIRONMENT_H

#include "libkgc/heap/heap.h"

int lk_config_from_environment(struct kgc_config *config, uint64_t default_reserve);
int lk_options_from_environment(struct kgc_heap *heap);

#endif
