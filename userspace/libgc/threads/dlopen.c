// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A member of its own in libgc.a, for the linker warns every static program that has dlopen(). */
#include "libgc/core/state.h"

/* Each pause asks the loader for its segments, so there is nothing to add. */
void *GC_dlopen(const char *path, int mode)
{
	return dlopen(path, mode);
}
