// SPDX-License-Identifier: GPL-2.0 OR MIT
/// The process's one heap, and each thread's part in it.
module kgc.state;

import core.atomic : MemoryOrder, atomicLoad, atomicOp;
import core.exception : onInvalidMemoryOperationError;
import core.memory : GC;
import core.stdc.stdio : fflush, fprintf, stderr;
import core.sys.posix.unistd : _exit;
import kgc.libkgc;

version (LDC) pragma(LDC_no_moduleinfo);

static assert(__VERSION__ >= 2100 && __VERSION__ != 2111,
	"kgc needs the runtime of D 2.100 to 2.110, or of 2.112 or later");

package nothrow @nogc:

alias BlkAttr = GC.BlkAttr;
alias BlkInfo = GC.BlkInfo;

/// From 2.112 the collector writes an array's length and a struct's type into the block.
enum ownsMetadata = __VERSION__ >= 2112;

enum size_t pageSize = 4096;
/// Each set of these is a kind.
enum uint allAttributes = 0x3f;

__gshared kgc_heap* heap;
__gshared uint firstKind;

struct Local
{
	kgc_thread* thread; /// null until it first allocates, and while it runs a finalizer
	ulong allocated;
	Throwable thrown; /// by a finalizer, and to be thrown on once libkgc has returned
	bool inFinalizer;
}

Local local;

private shared ulong changes;

/// A count of the events after which what was known of a block may be false.
ulong epoch()
{
	return atomicLoad!(MemoryOrder.acq)(changes);
}

void advanceEpoch()
{
	static if (ownsMetadata)
		atomicOp!"+="(changes, 1);
}

/// kgcctl knows a program that was linked with kgc by this format.
void die(const(char)* action)
{
	fprintf(stderr, "kgc: D's collector cannot %s: %s\n", action, kgc_error());
	fflush(null);
	_exit(1);
}

private kgc_thread* attach()
{
	pragma(inline, false);
	if (local.inFinalizer)
		onInvalidMemoryOperationError();
	// A D program may mask every signal but its runtime's two, and a fiber has four pages.
	local.thread = kgc_attach(heap, KGC_THREAD_ANY_MASK | KGC_THREAD_SMALL_STACKS);
	if (!local.thread)
		die("attach a thread");
	return local.thread;
}

/// The caller's attachment, for what a finalizer may not do.
kgc_thread* self()
{
	pragma(inline, true);
	return local.thread ? local.thread : attach();
}

/// Follows each call that can run finalizers.
void passOnThrown()
{
	// The runtime has wrapped any Exception in a FinalizeError.
	auto error = cast(Error) cast(void*) local.thrown;

	local.thrown = null;
	if (error)
		throw error;
}

BlkInfo infoOf(ref const kgc_object object)
{
	return BlkInfo(cast(void*) object.base, object.size, object.kind - firstKind);
}

/// The block that `p` points into, or `BlkInfo.init`.
BlkInfo blockAround(const void* p)
{
	kgc_object object = void;

	if (!kgc_lookup(heap, p, &object))
		return BlkInfo.init;
	return infoOf(object);
}

/// The block that starts at `p`, likewise.
BlkInfo blockAt(const void* p)
{
	auto block = blockAround(p);

	return block.base is p ? block : BlkInfo.init;
}
