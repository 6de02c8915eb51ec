// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Built against an installed kgc, with only what pkg-config says. */

#include <err.h>
#include <kgc.h>
#include <stdio.h>

int main(void)
{
	struct kgc_heap *heap = kgc_heap_create(NULL);
	struct kgc_thread *thread = heap ? kgc_attach(heap, 0) : NULL;
	int *answer = thread ? kgc_alloc(thread, KGC_KIND_POINTER_FREE, sizeof(*answer)) : NULL;

	if (!answer)
		errx(1, "%s", kgc_error());
	*answer = 42;
	if (kgc_collect(thread, KGC_PAUSE_FULL, 0))
		errx(1, "%s", kgc_error());
	printf("%d on %s\n", *answer, kgc_heap_backend(heap));
	return 0;
}
