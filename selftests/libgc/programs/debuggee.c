// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Aborts while a global leads to text in the heap, small and large, that is nowhere in the file. */
#include <gc/gc.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGE (5 << 20)

struct note {
	char *small;
	char *large;
} * note;

int main(void)
{
	note = GC_NEW(struct note);
	note->small = GC_malloc_atomic(32);
	note->large = (char *)GC_malloc_atomic(LARGE) + LARGE - 32;
	sprintf(note->small, "small %d", 6 * 7);
	sprintf(note->large, "large %d", 6 * 7);
	GC_gcollect();
	abort();
}
