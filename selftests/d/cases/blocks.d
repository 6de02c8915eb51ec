// SPDX-License-Identifier: GPL-2.0 OR MIT
/// Blocks, their attributes, arrays, roots and the statistics.
module blocks;

import core.atomic : atomicLoad, atomicOp;
import core.exception : OutOfMemoryError;
import core.memory : GC;
import core.stdc.stdlib : calloc;
import core.thread : Thread;
import rig;

private alias Attr = GC.BlkAttr;
private immutable size_t[] sizes = [1, 16, 17, 255, 257, 2047, 2049, 3000, 4097, 32_769, 300_000];

void testBlocksKnowTheirBaseSizeAndAttributes()
{
	foreach (size; sizes)
	{
		foreach (uint attr; [Attr.NONE, Attr.NO_SCAN])
		{
			auto p = cast(ubyte*) GC.calloc(size, attr);
			const info = GC.query(p + size - 1);

			assert(info.base is p && info.size >= size && info.attr == attr);
			assert(info.size <= 2048 || (info.size % 4096 == 0 && cast(size_t) p % 4096 == 0));
			assert(GC.sizeOf(p) == info.size && GC.getAttr(p) == attr);
			assert(GC.addrOf(p + info.size - 1) is p);
			assert(!GC.sizeOf(p + 1) && !GC.getAttr(p + 1));
			foreach (b; p[0 .. size])
				assert(!b);
			p[0 .. size] = 0xff;
			GC.free(p + 1);
			assert(GC.addrOf(p) is p);
			GC.free(p);
			assert(!GC.addrOf(p));
		}
	}
	assert(!GC.malloc(0) && !GC.addrOf(&sizes) && GC.query(null) == GC.BlkInfo.init);
}

void testCallocClearsMemoryThatWasUsed()
{
	foreach (round; 0 .. 3)
	{
		foreach (i; 0 .. 300)
		{
			auto bytes = (cast(ubyte*) GC.calloc(sizes[i % 10], Attr.NO_SCAN))[0 .. sizes[i % 10]];

			foreach (b; bytes)
				assert(!b);
			bytes[] = 0xff;
		}
		GC.collect();
	}
}

void testAttributesChangeOneBlockAlone()
{
	foreach (size; [32, 8192, 100_000])
	{
		auto p = GC.malloc(size), neighbour = GC.malloc(size);

		GC.setAttr(p, Attr.NO_SCAN | Attr.APPENDABLE);
		GC.setAttr(p + 1, Attr.NO_MOVE);
		settle();
		assert(GC.getAttr(p) == (Attr.NO_SCAN | Attr.APPENDABLE) && !GC.getAttr(neighbour));
		GC.clrAttr(p, Attr.NO_SCAN);
		assert(GC.query(p + 1).attr == Attr.APPENDABLE);
	}
}

@onlyKgc void testChangingAttributesReturnsTheNewOnes()
{
	auto p = GC.malloc(16, Attr.NO_SCAN);

	assert(GC.setAttr(p, Attr.NO_MOVE) == (Attr.NO_SCAN | Attr.NO_MOVE));
	assert(GC.clrAttr(p, Attr.NO_SCAN) == Attr.NO_MOVE);
}

void testNoScanCanBeClearedAndSet()
{
	static Canary*[200] holders;

	apart({ churn(); });
	foreach (i, ref holder; holders)
		holder = cast(Canary*) GC.calloc(i % 50 ? 64 : 50_000, Attr.NO_SCAN);
	settle();

	auto all = holders[];

	apart({
		foreach (i, holder; all)
		{
			GC.clrAttr(holder, Attr.NO_SCAN);
			*holder = new Canary(i);
		}
	});
	settle();
	assert(!deathsAfterCollecting());
	apart({
		foreach (i, holder; all)
		{
			holder.check(i);
			GC.setAttr(holder, Attr.NO_SCAN);
		}
	});
	assert(deathsAfterCollecting().nearly(200));
}

void testReallocKeepsContentsAndAttributes()
{
	auto p = cast(ubyte*) GC.realloc(null, 1, Attr.NO_SCAN);
	size_t filled;

	foreach (size; sizes ~ [5_000_000UL, 100_000, 10])
	{
		p = cast(ubyte*) GC.realloc(p, size);
		assert(GC.sizeOf(p) >= size && GC.getAttr(p) == Attr.NO_SCAN);
		foreach (i; 0 .. filled < size ? filled : size)
			assert(p[i] == i % 251);
		for (filled = 0; filled < size; filled++)
			p[filled] = filled % 251;
	}
	assert(!GC.realloc(p + 1, 100) && !GC.realloc(&filled, 100));
	assert(!GC.realloc(p, 0) && !GC.addrOf(p));
}

@onlyKgc void testExtendGrowsALargeBlockInPlace()
{
	GC.collect();

	auto p = cast(Canary*) GC.malloc(8 << 20);
	const size = GC.extend(p, 4096, 1 << 20), last = size / Canary.sizeof - 1;

	assert(size == 9 << 20 && GC.sizeOf(p) == size && GC.addrOf(p + last) is p);
	apart({ p[last] = new Canary(1); });
	settle();
	p[last].check(1);
	assert(!GC.extend(GC.malloc(16), 16, 16) && !GC.extend(p + 1, 16, 16));
}

void testAppendingUsesTheCapacityAndNeverOverwrites()
{
	ubyte[] bytes;
	Canary[] objects;

	foreach (i; 0 .. 70_000)
	{
		const room = bytes.capacity > bytes.length, before = bytes.ptr;
		auto shorter = bytes;

		bytes ~= cast(ubyte) i;
		assert(!room || bytes.ptr is before);
		if (i % 997 == 0)
			shorter ~= 0xee;
		if (i % 10 == 0)
			objects ~= new Canary(objects.length);
	}
	settle();
	foreach (i, b; bytes)
		assert(b == cast(ubyte) i);
	foreach (i, object; objects)
		object.check(i);

	auto head = bytes[0 .. 10];

	assert(!head.capacity);
	head.assumeSafeAppend() ~= 1;
	assert(head.ptr is bytes.ptr && head.reserve(500_000) >= 500_000 && head[10] == 1);
}

void testArraysOfEveryLengthCanBeFilledToCapacity()
{
	for (size_t length = 1; length < 9000; length += length < 300 || length / 100 == 20 ? 1 : 61)
	{
		auto bytes = new ubyte[length];
		const start = bytes.ptr, capacity = bytes.capacity;

		assert(capacity >= length);
		bytes.length = capacity;
		bytes[] = 0xff;
		assert(bytes.ptr is start && bytes.capacity == capacity);
	}
}

/// The runtime caches an array's block, and another array may come to lie there.
void testAppendingForgetsDeadArrays()
{
	foreach (round; 0 .. 60)
	{
		auto array = new ubyte[round % 2 ? 40_000 + round * 4096 : 100 + round * 16];

		array ~= 1;
		assert(array.capacity >= array.length && array.capacity < GC.query(array.ptr).size);
		assert(array.capacity + 32 > GC.query(array.ptr).size);
		array = null;
		GC.collect();
	}
}

/// Runtime 2.100 appends atomically to a `shared(T[])`, but not to a `shared(T)[]`.
void testThreadsAppendToSharedArraysInPlaceOnlyOnce()
{
	shared(void*[]) start = new shared(void*)[5000];
	shared(void*[])[4] results;
	shared size_t ready;
	Thread[4] workers;

	void delegate() work(size_t id)
	{
		return {
			results[id] = start;
			atomicOp!"+="(ready, 1);
			while (atomicLoad(ready) < workers.length)
				Thread.yield();
			foreach (i; 0 .. 20_000)
				results[id] ~= cast(shared void*)(id + 1);
		};
	}

	foreach (id, ref worker; workers)
		worker = new Thread(work(id)).start();
	foreach (id, worker; workers)
	{
		worker.join();
		foreach (word; results[id][5000 .. $])
			assert(cast(size_t) word == id + 1);
	}
}

void testRootsAndRangesKeepObjectsUntilTheyAreRemoved()
{
	auto outside = cast(Canary*) calloc(100, Canary.sizeof);
	auto hidden = cast(Canary*) calloc(100, Canary.sizeof);
	auto inside = cast(Canary*) GC.calloc(100 * Canary.sizeof, Attr.NO_SCAN);

	GC.addRange(outside, 100 * Canary.sizeof);
	GC.addRange(inside, 100 * Canary.sizeof);
	apart({
		foreach (i; 0 .. 100)
		{
			outside[i] = new Canary(i);
			inside[i] = new Canary(i);
			hidden[i] = new Canary(i);
			GC.addRoot(cast(void*) hidden[i] + 8);
		}
	});
	settle();
	assert(!deathsAfterCollecting());
	apart({
		foreach (i; 0 .. 100)
		{
			foreach (object; [outside[i], inside[i], hidden[i]])
				object.check(i);
			GC.removeRoot(cast(void*) hidden[i] + 8);
		}
	});
	GC.removeRange(outside);
	GC.removeRange(inside);
	GC.removeRange(hidden);
	assert(deathsAfterCollecting().nearly(300));
}

void testDisableNestsAndCollectOverrulesIt()
{
	GC.disable();
	GC.disable();
	GC.enable();

	const before = GC.profileStats().numCollections;

	apart({
		foreach (i; 0 .. 100)
			new Canary(i);
	});
	churn(8 << 20);
	assert(GC.profileStats().numCollections == before && !atomicLoad(Canary.deaths));
	assert(deathsAfterCollecting().nearly(100));
	GC.enable();
}

void testFreedMemoryIsReusedWhileCollectionIsDisabled()
{
	GC.disable();
	foreach (i; 0 .. 30_000)
		GC.free(GC.malloc(i % 100 ? 2000 : 1 << 20, Attr.NO_SCAN));
	assert(GC.stats().usedSize + GC.stats().freeSize < 16 << 20);
}

void testStatisticsFollowAllocationAndCollection()
{
	GC.collect();
	GC.disable();

	const before = GC.stats(), pauses = GC.profileStats();
	auto p = GC.malloc(40 << 20, Attr.NO_SCAN);

	assert(GC.stats().usedSize == before.usedSize + (40 << 20));
	assert(GC.allocatedInCurrentThread() == before.allocatedInCurrentThread + (40 << 20));
	GC.free(p);
	assert(GC.stats().usedSize == before.usedSize && GC.stats().freeSize >= 40 << 20);
	GC.minimize();
	assert(GC.stats().freeSize < 20 << 20);
	assert(GC.reserve(30 << 20) >= 30 << 20 && GC.stats().freeSize >= 30 << 20);

	GC.collect();
	assert(GC.profileStats().numCollections == pauses.numCollections + 1);
	assert(GC.profileStats().totalPauseTime > pauses.totalPauseTime);
	assert(GC.profileStats().maxPauseTime <= GC.profileStats().totalCollectionTime);
}

@onlyKgc void testImpossibleSizesThrowOutOfMemory()
{
	foreach (size; [1UL << 46, size_t.max - 100, size_t.max])
	{
		try
		{
			cast(void) GC.malloc(size);
			assert(false);
		}
		catch (OutOfMemoryError)
		{
		}
	}
	new Canary(1).check(1);
}

void testAssociativeArraysKeepTheirEntriesThroughManyPauses()
{
	Canary[size_t] table;

	foreach (i; 0 .. 30_000)
	{
		table[i] = new Canary(i);
		if (i % 3 == 2)
			table.remove(i - 1);
		if (i % 7 == 6)
			table[i / 6 * 3] = new Canary(i / 6 * 3);
	}
	foreach (key, value; table)
		value.check(key);
	assert(table.length == 20_000);
}
