// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A program that allocates once. It is timed from outside, and starts no marker threads. */
#include <gc/gc.h>

int main(void)
{
	long *object;

	GC_INIT();
	object = GC_MALLOC(sizeof(*object));
	return !object || *object || GC_base(object) != object;
}
