// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * kgc-example's memory.c for libgc, set up as favourably as libgc allows: tags are in the low bits,
 * so objects need no mark procedure, and interior pointers are off, so they need no padding.
 */
#include <gc.h>
#include <stdio.h>

#include "examples/lisp.h"

void memory_start(bool moving)
{
	if (moving)
		die("libgc moves no objects");
	GC_set_all_interior_pointers(0);
	GC_INIT();
	for (enum tag tag = PAIR; tag <= VECTOR; tag++)
		GC_register_displacement(TAG(tag));
}

void memory_finish(void)
{
	printf("ok: %lu collections by libgc\n", (unsigned long)GC_get_gc_no());
}

void memory_explain(void)
{
	/* libgc has no verifier to ask. */
}

void *allocate(enum shape shape, size_t size)
{
	void *object = shape == SHAPE_WEAK_VECTOR ? GC_malloc_atomic(size) : GC_malloc(size);

	if (!object)
		die("out of memory");
	return shape == SHAPE_WEAK_VECTOR ? memset(object, 0, size) : object;
}

void store_weakly(value *slot, value v)
{
	*slot = v;
	if (is_object(v) &&
	    GC_general_register_disappearing_link((void **)slot, unbox(v)) == GC_NO_MEMORY)
		die("out of memory");
}

uint64_t identity_hash(const void *object)
{
	return (uintptr_t)object;
}

void collect(void)
{
	GC_gcollect();
}
