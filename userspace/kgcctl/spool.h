/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Memory that grows with the heap lies in temporary files, which the kernel can page out. */
#ifndef KGCCTL_SPOOL_H
#define KGCCTL_SPOOL_H

#include "kgcctl.h"

FILE *spool_open(void);
void spool_write(FILE *spool, const void *bytes, size_t size);
/* Closes it, and returns its first @size bytes. They last until kgcctl ends. */
void *spool_map(FILE *spool, size_t size);
/* Zeroed. */
void *spool_array(size_t count, size_t size);

#endif
