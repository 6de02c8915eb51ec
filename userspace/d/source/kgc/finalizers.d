// SPDX-License-Identifier: GPL-2.0 OR MIT
/// Running the destructors of classes, structs and arrays of structs.
module kgc.finalizers;

import kgc.libkgc;
import kgc.state;

version (LDC) pragma(LDC_no_moduleinfo);

// They are declared to throw, so that no compiler drops the handler of their Errors.
private extern (C) @nogc
{
	static if (ownsMetadata)
	{
		void rt_finalizeFromGC(void* p, size_t size, uint attr, const TypeInfo type);
		int rt_hasFinalizerInSegment(void* p, size_t size, const TypeInfo type,
			const scope void[] segment) nothrow;
	}
	else
	{
		void rt_finalizeFromGC(void* p, size_t size, uint attr);
		int rt_hasFinalizerInSegment(void* p, size_t size, uint attr,
			const scope void[] segment) nothrow;
	}
}

private TypeInfo structTypeOf(ref BlkInfo block) nothrow @nogc
{
	auto words = cast(TypeInfo*) block.base;

	if (!(block.attr & BlkAttr.STRUCTFINAL))
		return null;
	if (block.attr & BlkAttr.APPENDABLE && block.size >= pageSize)
		return words[1];
	return words[block.size / size_t.sizeof - 1];
}

/// False for a struct whose thread has yet to store its type.
private bool isComplete(ref BlkInfo block) nothrow @nogc
{
	return !(block.attr & BlkAttr.STRUCTFINAL) || structTypeOf(block);
}

private void destruct(BlkInfo block) @nogc
{
	static if (ownsMetadata)
	{
		import core.internal.gc.blockmeta : __trimExtents;

		auto type = structTypeOf(block);

		__trimExtents(block.base, block.size, block.attr);
		rt_finalizeFromGC(block.base, block.size, block.attr, type);
	}
	else
	{
		rt_finalizeFromGC(block.base, block.size, block.attr);
	}
}

package nothrow @nogc:

/// Nothing may unwind libkgc's frames, which hold the heap's lock.
extern (C) void kgc_d_finalize(const(kgc_object)* object, void*)
{
	auto block = infoOf(*object);
	auto thread = local.thread;

	if (!isComplete(block))
		return;
	local.thread = null;
	local.inFinalizer = true;
	try
		destruct(block);
	catch (Throwable thrown)
		local.thrown = local.thrown ? local.thrown : thrown;
	local.inFinalizer = false;
	local.thread = thread;
}

private extern (C) void kgc_d_finalize_if_in(const(kgc_object)* object, void* segment)
{
	auto block = infoOf(*object);

	static if (ownsMetadata)
		auto type = structTypeOf(block);
	else
		auto type = block.attr;
	if (!isComplete(block) ||
		!rt_hasFinalizerInSegment(block.base, block.size, type, *cast(void[]*) segment))
		return;
	kgc_d_finalize(object, null);
	kgc_free(heap, block.base);
}

private extern (C) void kgc_d_note(const(kgc_object)*, void* any)
{
	*cast(bool*) any = true;
}

bool anyHasDestructor() @trusted
{
	bool any;

	self();
	kgc_list_finalizable(heap, &kgc_d_note, &any);
	passOnThrown();
	return any;
}

/// Finalizes and frees every object that has a destructor in `segment`.
void finalizeSegment(const scope void[] segment) @trusted
{
	const(void)[] copy = segment;

	self();
	if (kgc_list_finalizable(heap, &kgc_d_finalize_if_in, cast(void*)&copy))
		die("list the objects with destructors");
	advanceEpoch();
	passOnThrown();
}
