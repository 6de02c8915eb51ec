// SPDX-License-Identifier: GPL-2.0 OR MIT
/// Allocating, resizing and freeing blocks. A block's attributes are its kind.
module kgc.blocks;

import core.atomic : atomicLoad, atomicOp, atomicStore;
import core.exception : onInvalidMemoryOperationError, onOutOfMemoryError;
import core.stdc.errno : EAGAIN, EDQUOT, EFAULT, ENOMEM, errno;
import core.stdc.stdio : snprintf;
import core.stdc.string : memcpy, memset;
import core.sys.posix.unistd : usleep;
import kgc.finalizers;
import kgc.libkgc;
import kgc.state;

version (LDC) pragma(LDC_no_moduleinfo);

package nothrow:

/// A pause fails while a fiber is in a handler on a signal stack, which is soon over.
private enum maxAttempts = 1000;

/// Since the last pause; the collector's figures still include them.
private shared size_t freedBytes;
private __gshared size_t heapBase, heapLength;

private void nameKind(uint attr) @nogc
{
	char[64] name;

	snprintf(name.ptr, name.length, "D %s%s%s%s%s",
		attr & BlkAttr.APPENDABLE ? "array".ptr : "block".ptr,
		attr & BlkAttr.NO_SCAN ? ", no pointers".ptr : "".ptr,
		!(attr & BlkAttr.FINALIZE) ? "".ptr :
		attr & BlkAttr.STRUCTFINAL ? ", struct destructor".ptr : ", destructor".ptr,
		attr & BlkAttr.NO_INTERIOR ? ", no interior".ptr : "".ptr,
		attr & BlkAttr.NO_MOVE ? ", no move".ptr : "".ptr);
	kgc_name_kind(heap, firstKind + attr, name.ptr);
}

void addKinds() @nogc
{
	foreach (attr; 0 .. allAttributes + 1)
	{
		auto layout = kgc_layout(attr & BlkAttr.NO_SCAN ? KGC_SCAN_NONE : KGC_SCAN_CONSERVATIVE);
		const kind = kgc_add_kind(heap, &layout);

		if (kind < 0)
			die("add a kind");
		firstKind = kind - attr;
		nameKind(attr);
		// A finalizer can meet a block before it is initialized, and must find zeroes.
		if (attr & BlkAttr.FINALIZE)
			kgc_finalize_kind(heap, kind, &kgc_d_finalize, null);
		else if (attr & BlkAttr.NO_SCAN)
			kgc_skip_zeroing(heap, kind);
	}
	heapBase = cast(size_t) kgc_heap_base(heap);
	heapLength = kgc_heap_reserved(heap);
}

/// Collects the whole heap, also while that is disabled.
void collectAll() @nogc
{
	for (uint attempt = 1;; attempt++)
	{
		const error = -kgc_collect(self(), KGC_PAUSE_FULL, KGC_COLLECT_ANYWAY);

		passOnThrown();
		if (!error || error == EAGAIN || error == ENOMEM)
			return;
		if (error != EFAULT || attempt == maxAttempts)
			die("collect");
		usleep(1000);
	}
}

private kgc_allocation recover(kgc_allocation first, size_t size, uint attr) @nogc
{
	pragma(inline, false);
	int error = errno;

	passOnThrown();
	if (first.object)
		return first;
	if (error != ENOMEM && error != EDQUOT && error != EFAULT)
		die("allocate");
	// GC.disable() allows a collection as a last resort.
	if (size <= heapLength)
		collectAll();
	kgc_disable(heap);
	auto second = kgc_allocate(self(), firstKind + attr, size);
	kgc_enable(heap);
	passOnThrown();
	if (!second.object)
		onOutOfMemoryError();
	return second;
}

/// The runtime's array layout knows no size between half a page and a page.
private size_t roundSize(size_t size) @nogc
{
	pragma(inline, true);
	return size <= pageSize / 2 ? size : size > heapLength ? size : (size + pageSize - 1) & -pageSize;
}

/// `size` is not 0.
BlkInfo allocate(size_t size, uint attr, const scope TypeInfo type) @nogc
{
	pragma(inline, true);
	attr &= allAttributes;
	// An associative array makes its entries' type on the heap, and their finalizer needs it.
	if (attr & BlkAttr.STRUCTFINAL && cast(size_t) cast(void*) type - heapBase < heapLength)
		attr &= ~BlkAttr.NO_SCAN;
	size = roundSize(size);

	auto got = kgc_allocate(self(), firstKind + attr, size);

	if (!got.object || local.thrown)
		got = recover(got, size, attr);
	local.allocated += got.size;
	return BlkInfo(got.object, got.size, attr);
}

bool isZeroed(uint attr) @nogc
{
	return (attr & (BlkAttr.NO_SCAN | BlkAttr.FINALIZE)) != BlkAttr.NO_SCAN;
}

void release(void* p) @nogc
{
	kgc_object object = void;

	if (local.inFinalizer || !kgc_lookup(heap, p, &object) || object.base !is p)
		return;

	const large = object.size > KGC_MAX_SMALL;

	// An older runtime caches what it knows of arrays, and forgets only in a pause.
	if (!ownsMetadata && large && infoOf(object).attr & BlkAttr.APPENDABLE)
	{
		kgc_free(heap, p);
		atomicOp!"+="(freedBytes, object.size);
		return;
	}
	kgc_free_now(heap, p);
	if (!large || !object.state)
		atomicOp!"+="(freedBytes, object.size);
	if (infoOf(object).attr & BlkAttr.APPENDABLE)
		advanceEpoch();
}

void forgetFrees() @nogc
{
	atomicStore(freedBytes, size_t(0));
}

size_t usedBytes() @nogc
{
	const status = kgc_heap_status(heap);
	const bytes = status.old_bytes + status.young_bytes + kgc_bytes_since_collection(heap);
	const freed = atomicLoad(freedBytes);

	return bytes > freed ? bytes - freed : 0;
}

/// Returns the block's new size, or 0.
size_t extendBlock(BlkInfo block, size_t least, size_t most) @nogc
{
	if (block.size <= KGC_MAX_SMALL)
		return 0;

	const size = kgc_extend(self(), block.base, least, most > least ? most : least);

	if (size)
		advanceEpoch();
	passOnThrown();
	return size;
}

/// Returns the attributes that the block then has.
uint changeAttributes(void* p, uint set, uint clear) @nogc
{
	const block = blockAt(p);
	const attr = (block.attr & ~clear | set) & allAttributes;

	if (!block.base || attr == block.attr)
		return block.attr;
	if (kgc_set_kind(heap, p, firstKind + attr))
		onOutOfMemoryError();
	advanceEpoch();
	return attr;
}

/// `p` and `size` are not 0.
void* reallocate(void* p, size_t size, uint attr, const TypeInfo type) @nogc
{
	auto block = blockAt(p);

	if (!block.base)
		return null;
	if (size > block.size)
	{
		if (const extended = extendBlock(block, size - block.size, 0))
			block.size = extended;
	}
	if (size <= block.size && (size >= block.size / 2 || block.size == 16))
	{
		if (attr)
			block.attr = changeAttributes(p, attr, allAttributes);
		if (!(block.attr & BlkAttr.NO_SCAN))
			memset(p + size, 0, block.size - size);
		return p;
	}

	// The metadata would be in the wrong place.
	static if (ownsMetadata)
		block.attr &= ~(BlkAttr.APPENDABLE | BlkAttr.FINALIZE | BlkAttr.STRUCTFINAL);

	auto moved = allocate(size, attr ? attr : block.attr, type).base;

	memcpy(moved, p, size < block.size ? size : block.size);
	release(p);
	return moved;
}

/// Commits memory by allocating it, and lets the program use that much before the next pause.
size_t reserveBytes(size_t size) @nogc
{
	auto thread = self();
	const least = size > KGC_MAX_SMALL ? size : KGC_MAX_SMALL + 1;

	kgc_disable(heap);
	auto got = kgc_allocate(thread, firstKind + BlkAttr.NO_SCAN, least);
	if (got.object)
		release(got.object);
	kgc_enable(heap);

	const wanted = usedBytes() + got.size;

	if (got.object && wanted > kgc_heap_status(heap).options[KGC_OPT_MIN_HEAP])
		kgc_heap_set(heap, KGC_OPT_MIN_HEAP, wanted);
	passOnThrown();
	return got.size;
}
