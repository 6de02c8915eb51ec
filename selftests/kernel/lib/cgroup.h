/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The one cgroup of a test program, with the memory and cpu controllers. */
#ifndef SELFTESTS_KERNEL_CGROUP_H
#define SELFTESTS_KERNEL_CGROUP_H

#include <stdbool.h>

bool cgroup_create(void);
bool cgroup_enter(void);
bool cgroup_write(const char *file, const char *text);
long cgroup_read(const char *file, const char *key);
void cgroup_remove(void);

#endif
