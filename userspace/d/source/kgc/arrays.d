// SPDX-License-Identifier: GPL-2.0 OR MIT
/// What a block holds beside the program's data, in the runtime's layout.
module kgc.arrays;

import core.stdc.string : memset;
import kgc.blocks;
import kgc.libkgc : KGC_MAX_SMALL;
import kgc.state;

version (LDC) pragma(LDC_no_moduleinfo);

package nothrow:

static if (!ownsMetadata)
{
	/// The runtime adds the metadata by itself. An array of the program's own making starts empty.
	void* allocateData(size_t size, uint attr, const TypeInfo type)
	{
		pragma(inline, true);
		auto block = allocate(size, attr, type);

		if (attr & BlkAttr.APPENDABLE)
			memset(block.size < pageSize ? block.base + block.size - 16 : block.base, 0, 16);
		return block.base;
	}
}

static if (ownsMetadata):

import core.internal.gc.blockmeta;

/// A block of a few pages that the thread has just failed to extend. Its successor gets twice that.
private size_t outgrown;

private size_t typeBytes(uint attr) @nogc
{
	return attr & BlkAttr.STRUCTFINAL ? size_t.sizeof : 0;
}

private void* allocateWithMetadata(size_t size, uint attr, const TypeInfo type)
{
	pragma(inline, false);
	if (attr & BlkAttr.FINALIZE && type && typeid(type) is typeid(TypeInfo_Struct))
		attr |= BlkAttr.STRUCTFINAL;

	auto padded = size + __allocPad(size, attr);

	if (padded < size)
		return null;
	if (padded > outgrown && padded < 2 * outgrown)
		padded = 2 * outgrown;
	outgrown = 0;

	auto block = allocate(padded, attr, type);

	if (attr & BlkAttr.APPENDABLE)
		__setArrayAllocLengthImpl(block, size, false, size_t.max, typeBytes(attr));
	__setBlockFinalizerInfo(block, type);
	return attr & BlkAttr.APPENDABLE ? __arrayStart(block) : block.base;
}

/// Returns where the program's data starts.
void* allocateData(size_t size, uint attr, const TypeInfo type)
{
	pragma(inline, true);
	attr &= ~BlkAttr.STRUCTFINAL;
	if (attr & (BlkAttr.APPENDABLE | BlkAttr.FINALIZE))
		return allocateWithMetadata(size, attr, type);
	return allocate(size, attr, type).base;
}

/// The array that the thread appended to last. Thread-local data is a root, so its address is hidden.
private struct Recent
{
	size_t hiddenBase;
	size_t size;
	ulong epoch;
	uint attr;
}

private Recent recent;

/// The appendable block that `p` points into, or `BlkInfo.init`.
private BlkInfo arrayAround(const void* p)
{
	pragma(inline, true);
	const now = epoch();

	if (recent.epoch == now && cast(size_t) p - ~recent.hiddenBase < recent.size)
		return BlkInfo(cast(void*)~recent.hiddenBase, recent.size, recent.attr);

	auto block = blockAround(p);

	if (!(block.attr & BlkAttr.APPENDABLE))
		return BlkInfo.init;
	recent = Recent(~cast(size_t) block.base, block.size, now, block.attr);
	return block;
}

private size_t lengthOf(ref BlkInfo block, bool atomic)
{
	return atomic ? __arrayAllocLengthAtomic(block) : __arrayAllocLength(block);
}

/// Appending asks for an element at a time, and each extension is a call into the collector.
private bool makeRoom(ref BlkInfo block, size_t bytes, size_t spare)
{
	const capacity = __arrayAllocCapacity(block);

	if (bytes <= capacity)
		return true;

	const size = extendBlock(block, bytes - capacity, spare);

	if (size)
		block.size = size;
	else if (spare && block.size >= pageSize && block.size <= KGC_MAX_SMALL)
		outgrown = block.size;
	return size != 0;
}

void[] usedPart(void* p, bool atomic)
{
	auto block = arrayAround(p);

	return block.base ? __arrayStart(block)[0 .. lengthOf(block, atomic)] : null;
}

/// Moves the end of the array that `p` is in from `from` bytes after `p` to `to`, if it is there.
bool moveEnd(const void* p, size_t from, size_t to, bool atomic)
{
	auto block = arrayAround(p);

	if (!block.base)
		return false;

	const size_t offset = p - __arrayStart(block);

	if (to > size_t.max / 2)
		return false;
	if (__setArrayAllocLengthImpl(block, offset + to, atomic, offset + from, typeBytes(block.attr)))
		return true;
	return lengthOf(block, atomic) == offset + from && makeRoom(block, offset + to, block.size / 4) &&
		__setArrayAllocLengthImpl(block, offset + to, atomic, offset + from, typeBytes(block.attr));
}

size_t reserveCapacity(void[] slice, size_t request, bool atomic)
{
	auto block = arrayAround(slice.ptr);

	if (!block.base || request > size_t.max / 2)
		return 0;

	const size_t offset = slice.ptr - __arrayStart(block);

	if (lengthOf(block, atomic) != offset + slice.length || !makeRoom(block, offset + request, 0))
		return 0;
	return __arrayAllocCapacity(block) - offset;
}
