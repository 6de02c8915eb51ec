// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Waits, before any pause, with an object that only a global leads to.
 * With "marks", it first asks for a mark bit and collects, and with "greed" for too much memory.
 */
#include <gc/gc_mark.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define COUNT 100

void *objects[COUNT];

int main(int argc, char **argv)
{
	for (int i = 0; i < COUNT; i++)
		objects[i] = GC_malloc(32);
	if (argc > 1 && !strcmp(argv[1], "greed"))
		objects[0] = GC_malloc(1UL << 30) ?: GC_malloc(1UL << 60);
	else if (argc > 1 && !GC_is_marked(objects[0]))
		GC_gcollect();
	/* Inverted, or the call would leave a pointer on the stack. */
	printf("pid=%d slot=%p inverse=%ld\n", getpid(), &objects[COUNT / 2],
	       ~(long)objects[COUNT / 2]);
	fflush(stdout);
	for (;;)
		pause();
}
