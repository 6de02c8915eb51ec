// SPDX-License-Identifier: GPL-2.0 OR MIT
/// kgc as the D runtime's collector. Linking or loading this module selects it.
module kgc.collector;

import core.exception : onInvalidMemoryOperationError;
import core.gc.config : config;
import core.gc.gcinterface : GC, Range, RangeIterator, Root, RootIterator;
import core.gc.registry : registerGCFactory;
static import core.memory;
import core.stdc.stdio : printf;
import core.stdc.string : memset;
import core.thread.threadbase : ThreadBase;
import core.time : MonoTime;
import kgc.arrays;
import kgc.blocks;
import kgc.finalizers;
import kgc.libkgc;
import kgc.roots;
import kgc.state;
import kgc.world;

version (LDC) pragma(LDC_no_moduleinfo);

/// Only the default changes, so `--DRT-gcopt=gc:conservative` still gives the runtime's own.
pragma(crt_constructor) extern (C) void kgc_d_register()
{
	registerGCFactory("kgc", &start);
	config.gc = "kgc";
}

private:

__gshared Collector instance = new Collector;
__gshared core.memory.GC.ProfileStats totals;
__gshared MonoTime pauseStart;

extern (C) uint kgc_d_before_stop(void*) nothrow @nogc
{
	pauseStart = MonoTime.currTime;
	return 0;
}

extern (C) void kgc_d_before_restart(const(void)*, void*) nothrow @nogc
{
	advanceEpoch();
	forgetFrees();
}

extern (C) void kgc_d_after_restart(int error, void*) nothrow @nogc
{
	const length = MonoTime.currTime - pauseStart;

	if (error)
		return;
	totals.numCollections = kgc_heap_status(heap).collections;
	totals.totalCollectionTime = totals.totalPauseTime += length;
	if (length > totals.maxPauseTime)
		totals.maxCollectionTime = totals.maxPauseTime = length;
}

GC start()
{
	kgc_hooks hooks = {
		before_stop: &kgc_d_before_stop,
		before_restart: &kgc_d_before_restart,
		after_restart: &kgc_d_after_restart,
	};

	watchForks();
	heap = kgc_heap_create(null);
	if (!heap)
		die("make its heap");
	addKinds();
	initRoots();
	installHooks(hooks);

	if (config.disable)
		kgc_disable(heap);
	if (config.initReserve)
		kgc_heap_set(heap, KGC_OPT_MIN_HEAP, config.initReserve);
	if (config.parallel < kgc_heap_status(heap).options[KGC_OPT_WORKERS])
		kgc_heap_set(heap, KGC_OPT_WORKERS, config.parallel + 1);
	return instance;
}

/// core.memory.GC documents these. The methods of every supported runtime's interface are here.
final class Collector : GC
{
	/// Daemon threads may go on allocating, but the runtime is about to destroy its list of them.
	~this()
	{
		kgc_disable(heap);
		if (config.profile)
			printf("kgc: %zu pauses, %lld ms in all, the longest %lld us\n",
				totals.numCollections, totals.totalPauseTime.total!"msecs",
				totals.maxPauseTime.total!"usecs");
	}

nothrow:
	void enable()
	{
		kgc_enable(heap);
	}

	void disable()
	{
		kgc_disable(heap);
	}

	void collect()
	{
		collectAll();
	}

	void collectNoStack()
	{
		// It is only for the destructors.
		if (anyHasDestructor())
			collectWithoutCaller();
	}

	void minimize()
	{
		kgc_heap_sweep(heap, KGC_SWEEP_TRIM);
	}

	size_t reserve(size_t size)
	{
		return size ? reserveBytes(size) : 0;
	}

	uint getAttr(void* p)
	{
		return blockAt(p).attr;
	}

	uint setAttr(void* p, uint mask)
	{
		return changeAttributes(p, mask, 0);
	}

	uint clrAttr(void* p, uint mask)
	{
		return changeAttributes(p, 0, mask);
	}

	void* malloc(size_t size, uint attr, const TypeInfo type)
	{
		return size ? allocateData(size, attr, type) : null;
	}

	BlkInfo qalloc(size_t size, uint attr, const scope TypeInfo type)
	{
		if (!size)
			return BlkInfo.init;
		return allocate(size, attr, type);
	}

	void* calloc(size_t size, uint attr, const TypeInfo type)
	{
		auto p = malloc(size, attr, type);

		return !p || isZeroed(attr) ? p : memset(p, 0, size);
	}

	void* realloc(void* p, size_t size, uint attr, const TypeInfo type)
	{
		if (local.inFinalizer || (ownsMetadata && attr & (BlkAttr.APPENDABLE | BlkAttr.FINALIZE)))
			onInvalidMemoryOperationError();
		if (!p)
			return malloc(size, attr, type);
		if (size)
			return reallocate(p, size, attr, type);
		release(p);
		return null;
	}

	size_t extend(void* p, size_t least, size_t most, const TypeInfo)
	{
		return extendBlock(blockAt(p), least, most);
	}

	void free(void* p) @nogc
	{
		release(p);
	}

	void* addrOf(void* p) @nogc
	{
		return blockAround(p).base;
	}

	size_t sizeOf(void* p) @nogc
	{
		return blockAt(p).size;
	}

	BlkInfo query(void* p)
	{
		return blockAround(p);
	}

	core.memory.GC.Stats stats() @trusted @nogc
	{
		const used = usedBytes(), committed = kgc_heap_status(heap).committed_bytes;

		return typeof(return)(used, committed > used ? committed - used : 0, local.allocated);
	}

	core.memory.GC.ProfileStats profileStats() @trusted @nogc
	{
		return totals;
	}

	ulong allocatedInCurrentThread()
	{
		return local.allocated;
	}

	void addRoot(void* p) @nogc
	{
		if (p)
			add(Root(p));
	}

	void removeRoot(void* p) @nogc
	{
		remove(Root(p));
	}

	void addRange(void* p, size_t size, const TypeInfo type) @nogc
	{
		if (p && size)
			add(Range(p, p + size, cast() type));
	}

	void removeRange(void* p) @nogc
	{
		remove(Range(p, p));
	}

	private int apply(T)(scope int delegate(ref T) nothrow fn)
	{
		return each!T(fn);
	}

	@property RootIterator rootIter() @nogc
	{
		return &apply!Root;
	}

	@property RangeIterator rangeIter() @nogc
	{
		return &apply!Range;
	}

	void runFinalizers(const scope void[] segment)
	{
		finalizeSegment(segment);
	}

	bool inFinalizer() @trusted @nogc
	{
		return local.inFinalizer;
	}

	static if (ownsMetadata)
	{
		void[] getArrayUsed(void* p, bool atomic)
		{
			return usedPart(p, atomic);
		}

		bool expandArrayUsed(void[] slice, size_t newUsed, bool atomic) @trusted
		{
			return newUsed >= slice.length && moveEnd(slice.ptr, slice.length, newUsed, atomic);
		}

		bool shrinkArrayUsed(void[] slice, size_t oldUsed, bool atomic)
		{
			return oldUsed >= slice.length && moveEnd(slice.ptr, oldUsed, slice.length, atomic);
		}

		size_t reserveArrayCapacity(void[] slice, size_t request, bool atomic) @trusted
		{
			return reserveCapacity(slice, request, atomic);
		}

		// A thread attaches when it first allocates, and libkgc detaches it when it exits.
		void initThread(ThreadBase) @nogc
		{
		}

		void cleanupThread(ThreadBase) @nogc
		{
		}
	}
}
