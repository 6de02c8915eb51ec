// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Waits, before any pause, with an object that only a global leads to. */
#include <gc/gc.h>
#include <stdio.h>
#include <unistd.h>

#define COUNT 100

void *objects[COUNT];

int main(void)
{
	for (int i = 0; i < COUNT; i++)
		objects[i] = GC_malloc(32);
	/* Inverted, or the call would leave a pointer on the stack. */
	printf("pid=%d slot=%p inverse=%ld\n", getpid(), &objects[COUNT / 2],
	       ~(long)objects[COUNT / 2]);
	fflush(stdout);
	for (;;)
		pause();
}
