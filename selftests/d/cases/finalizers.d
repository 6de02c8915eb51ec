// SPDX-License-Identifier: GPL-2.0 OR MIT
/// The destructors of classes, structs and arrays.
module finalizers;

import core.exception : FinalizeError, InvalidMemoryOperationError;
import core.memory : GC;
import core.stdc.stdio : puts;
import core.stdc.stdlib : getenv;
import core.sys.posix.dlfcn : dlsym;
import rig;

private __gshared size_t destroyed;

private struct Counted
{
	size_t weight = 1;

	~this()
	{
		destroyed += GC.inFinalizer ? weight : 0;
	}
}

void testClassesAreFinalizedOnceAndOnlyWhenDead()
{
	auto kept = new Canary[1000];

	apart({
		foreach (i; 0 .. 20_000)
			kept[i % 1000] = new Canary(i);
	});
	assert(deathsAfterCollecting().nearly(19_000));
	settle();
	assert(deathsAfterCollecting().nearly(19_000));
	foreach (i, object; kept)
		object.check(19_000 + i);
}

void testStructsAndEveryElementOfTheirArraysAreFinalized()
{
	size_t made;

	apart({
		foreach (i; 0 .. 1000)
		{
			const length = i % 100 ? i % 600 : 4200;
			static __gshared void* escaped;

			escaped = new Counted;
			escaped = new Counted[length].ptr;
			escaped = null;
			made += 1 + length;
		}
	});
	GC.collect();
	assert(destroyed.nearly(made));
}

/// Their type is itself on the heap, and a false pointer can keep an entry but not its table.
@onlyKgc void testEntriesThatOutliveTheirTableAreFinalized()
{
	auto entries = new Counted*[200];

	apart({
		foreach (ref entry; entries)
		{
			Counted[int] table;

			table[1] = Counted();
			entry = 1 in table;
		}
	});
	settle();
	foreach (size; 1 .. 40)
		foreach (i; 0 .. 300)
			(cast(ubyte*) GC.malloc(size * 16))[0 .. size * 16] = 0xa5;
	assert(!destroyed);
	entries[] = null;
	GC.collect();
	assert(destroyed.nearly(200));
}

void testFinalizeCanBeSetAndClearedAndFreeSkipsIt()
{
	apart({
		foreach (i; 0 .. 100)
		{
			const image = __traits(initSymbol, Canary);
			auto gains = GC.malloc(image.length);

			gains[0 .. image.length] = image[];
			GC.setAttr(gains, GC.BlkAttr.FINALIZE);
			GC.clrAttr(cast(void*) new Canary(i), GC.BlkAttr.FINALIZE);
			GC.free(cast(void*) new Canary(i));
		}
	});
	assert(deathsAfterCollecting().nearly(100));
}

private class Reader
{
	Canary canary;
	size_t[] numbers;

	~this()
	{
		destroyed += GC.inFinalizer && numbers[$ - 1] == numbers.length;
		GC.free(numbers.ptr);
		GC.addRange(&destroyed, destroyed.sizeof);
		GC.removeRange(&destroyed);
	}
}

void testAFinalizerCanReadWhatDiedWithItsObject()
{
	apart({
		foreach (i; 1 .. 3001)
		{
			auto reader = new Reader;

			reader.numbers = new size_t[i % 100 + 1];
			reader.numbers[$ - 1] = reader.numbers.length;
		}
	});
	GC.collect();
	assert(destroyed.nearly(3000) && !GC.inFinalizer);
}

private class Offender(bool allocates)
{
	static __gshared Exception exception;

	~this()
	{
		if (allocates)
			cast(void) GC.malloc(1);
		throw exception;
	}
}

private void expect(Thrown, bool allocates)()
{
	Offender!allocates.exception = new Exception("in a destructor");
	GC.disable();
	apart({
		foreach (i; 0 .. 20)
			new Offender!allocates;
	});
	try
	{
		GC.collect();
		assert(false);
	}
	catch (Thrown)
	{
	}
}

@onlyKgc void testErrorsOfFinalizersReachTheCallerAndLeaveTheHeapUsable()
{
	expect!(InvalidMemoryOperationError, true);
	expect!(FinalizeError, false);
	assert(!GC.inFinalizer);
	apart({ new Canary(1).check(1); });
}

private alias Load = extern (C) void* function(const char* name);
private alias Unload = extern (C) int function(void* library);

void testUnloadingALibraryFinalizesItsObjects()
{
	const path = getenv("D_PLUGIN");

	// A program with the runtime built in cannot load one.
	if (!path)
		return;

	auto load = cast(Load) dlsym(null, "rt_loadLibrary");
	auto unload = cast(Unload) dlsym(null, "rt_unloadLibrary");
	auto library = load(path);
	auto make = cast(Object[] function(size_t*)) dlsym(library, "makeObjects");
	auto objects = make(&destroyed), canary = new Canary(1);

	settle();
	assert(!destroyed && objects.length);
	assert(unload(library));
	assert(destroyed == 3 * objects.length);
	settle();
	assert(destroyed == 3 * objects.length);
	canary.check(1);
}

private class Farewell
{
	~this()
	{
		puts("finalized");
	}
}

void leaveGarbageAtExit()
{
	static __gshared Farewell global;

	global = new Farewell;
	apart({
		foreach (i; 0 .. 100)
			new Farewell;
	});
}
