/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Streams whose first write error ends kgcctl, so that no caller has to look for one. */
#ifndef KGCCTL_SINK_H
#define KGCCTL_SINK_H

#include <stdio.h>

/* Makes stdout one of them. */
void sink_adopt_stdout(void);
/* "-" is standard output. A new file is private, because these hold addresses. */
FILE *sink_open(const char *path);
/* Likewise, but a regular file appears or changes only in sink_close(). One at a time. */
FILE *sink_open_atomic(const char *path);
void sink_close(FILE *stream);

#endif
