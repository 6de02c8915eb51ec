// SPDX-License-Identifier: GPL-2.0 OR MIT
/**
 * The runtime's threads, fibers and thread-local data, as libkgc's hooks need them. libkgc stops the
 * threads, so that the module can hold them, and the runtime's lists are only read.
 */
module kgc.world;

import core.internal.traits : externDFunc;
import core.lifetime : emplace;
import core.stdc.errno : ESRCH;
import core.stdc.stdlib : bsearch, qsort, realloc;
import core.sync.mutex : Mutex;
import core.sys.posix.pthread : pthread_atfork, pthread_self, pthread_t;
import core.sys.posix.unistd : usleep;
import core.thread.context : StackContext;
import core.thread.threadbase;
import kgc.blocks;
import kgc.libkgc;
import kgc.roots;
import kgc.state;

version (LDC) pragma(LDC_no_moduleinfo);

package nothrow:

private:

// The runtime offers these only to a collector that stops the threads with its signals.
alias global(string name) = __traits(getMember, ThreadBase, name);

ref field(string name)(ThreadBase thread)
{
	return __traits(getMember, thread, name);
}

alias scanTls = externDFunc!("rt.tlsgc.scan",
	void function(void*, scope void delegate(void*, void*) nothrow) nothrow);

enum tlsField = __traits(hasMember, ThreadBase, "m_tlsrtdata") ? "m_tlsrtdata" : "m_tlsgcdata";
enum hasCriticalRegions = __traits(hasMember, ThreadBase, "m_isInCriticalRegion");

struct Known
{
	pthread_t id;
	ThreadBase thread;
}

// Under the heap's lock.
__gshared bool listsLocked; // false before the runtime has started, and after it has ended
__gshared Known[] known; // by id
__gshared size_t knownRoom;

/// This thread's stack and variables are no roots. The hooks of its pause run on it.
bool ending;

extern (C) int kgc_d_compare_ids(const void* left, const void* right) @nogc
{
	const a = *cast(const pthread_t*) left, b = *cast(const pthread_t*) right;

	return (a > b) - (a < b);
}

Mutex listLock() @nogc
{
	return cast(Mutex) global!"_slock".ptr;
}

void forget(ThreadBase thread) @nogc
{
	thread_detachInstance(thread);
}

static if (hasCriticalRegions)
{
	Mutex regionLock() @nogc
	{
		return cast(Mutex) global!"_criticalRegionLock".ptr;
	}

	/// No thread can enter a critical region while the lock is held, nor leave one.
	void lockOutsideCriticalRegions() @nogc
	{
		regionLock.lock_nothrow();
		for (auto thread = global!"sm_tbeg"; thread;)
		{
			if (!thread.field!"m_isInCriticalRegion" || thread is ThreadBase.getThis())
			{
				thread = thread.field!"next";
				continue;
			}
			regionLock.unlock_nothrow();
			usleep(20);
			regionLock.lock_nothrow();
			thread = global!"sm_tbeg";
		}
	}
}

/// A thread that has never allocated is not attached, and may hold pointers all the same.
void nameThreads() @nogc
{
	size_t count;

	if (global!"sm_tlen" > knownRoom)
	{
		knownRoom = 2 * global!"sm_tlen";
		known = (cast(Known*) realloc(known.ptr, knownRoom * Known.sizeof))[0 .. 0];
		if (!known.ptr)
			die("list the threads");
	}
	for (ThreadBase thread = global!"sm_tbeg", next; thread; thread = next)
	{
		const id = thread.field!"m_addr";

		next = thread.field!"next";
		// It was cancelled, or left through pthread_exit().
		if (!thread.isRunning || kgc_stop_too(heap, id) == -ESRCH)
			forget(thread);
		else
			known.ptr[count++] = Known(id, thread);
	}
	known = known.ptr[0 .. count];
	qsort(known.ptr, count, Known.sizeof, &kgc_d_compare_ids);
}

void lockLists() @nogc
{
	listsLocked = global!"sm_main" !is null;
	if (listsLocked)
		listLock.lock_nothrow();
}

extern (C) void kgc_d_lock(void*) @nogc
{
	lockLists();
	known = known[0 .. 0];
	if (listsLocked)
	{
		nameThreads();
		static if (hasCriticalRegions)
			lockOutsideCriticalRegions();
	}
	lockRoots();
}

extern (C) void kgc_d_unlock(void*) @nogc
{
	unlockRoots();
	if (!listsLocked)
		return;
	static if (hasCriticalRegions)
		regionLock.unlock_nothrow();
	listLock.unlock_nothrow();
}

/// In mid-switch the thread's record is not to be trusted, but stacks do not overlap.
void* endOfStackAround(const void* sp) @nogc
{
	void* nearest;

	for (auto context = global!"sm_cbeg"; context; context = context.next)
	{
		if (context.bstack > sp && (!nearest || context.bstack < nearest))
			nearest = context.bstack;
	}
	return nearest;
}

extern (C) void kgc_d_describe_stack(kgc_stack* stack, void*) @nogc
{
	auto entry = cast(Known*) bsearch(&stack.thread, cast(void*) known.ptr, known.length, Known.sizeof,
		&kgc_d_compare_ids);

	if (ending && stack.thread == pthread_self())
	{
		stack.high = null;
		return;
	}
	if (!entry)
		return;

	auto thread = entry.thread;
	auto end = thread.field!"m_lock" ? endOfStackAround(stack.sp) : thread.field!"m_curr".bstack;

	// libkgc knows both ends of the stack that an attached thread started on.
	if (!stack.high || end !is thread.field!"m_main".bstack)
	{
		stack.low = null;
		stack.high = end;
	}
}

void visitThreads(kgc_visitor* visitor)
{
	auto starting = global!"pAboutToStart";

	kgc_visit_range(visitor, starting, starting + global!"nAboutToStart", 0);
	// These are the stacks that no thread is on.
	for (auto context = global!"sm_cbeg"; context; context = context.next)
	{
		if (context.tstack && context.tstack < context.bstack && (!ending || known.length > 1))
			kgc_visit_range(visitor, context.tstack, context.bstack, 0);
	}
	foreach (entry; known)
	{
		auto tls = entry.thread.field!tlsField;

		if (tls && !(ending && entry.id == pthread_self()))
			scanTls(tls, (start, end) => kgc_visit_range(visitor, start, end, 0));
	}
}

extern (C) void kgc_d_visit(kgc_visitor* visitor, void*)
{
	if (listsLocked)
		visitThreads(visitor);
	visitRoots(visitor);
}

static if (!ownsMetadata)
{
	/// Each thread caches the blocks that it appended to, and must forget the dead.
	extern (C) void kgc_d_judged(void*)
	{
		if (listsLocked)
			thread_processGCMarks(p => kgc_is_marked(heap, p) ? IsMarked.yes : IsMarked.no);
	}
}

extern (C) void kgc_d_before_fork() @nogc
{
	lockLists();
	lockRoots();
}

extern (C) void kgc_d_in_parent() @nogc
{
	unlockRoots();
	if (listsLocked)
		listLock.unlock_nothrow();
}

/// The other threads are gone, and libc will reuse their stacks and variables.
extern (C) void kgc_d_in_child() @nogc
{
	unlockRoots();
	if (!listsLocked)
		return;
	// A recursive mutex cannot be unlocked under another thread id.
	emplace(listLock);
	static if (hasCriticalRegions)
		emplace(regionLock);
	for (ThreadBase thread = global!"sm_tbeg", next; thread; thread = next)
	{
		next = thread.field!"next";
		if (thread !is ThreadBase.getThis())
			forget(thread);
	}
	global!"nAboutToStart" = 0;
}

package:

/// Comes before the heap is made, so that a fork takes the heap's lock first, as a pause does.
void watchForks() @nogc
{
	if (pthread_atfork(&kgc_d_before_fork, &kgc_d_in_parent, &kgc_d_in_child))
		die("install its fork handlers");
}

/// Adds those of this module to `hooks`.
void installHooks(kgc_hooks hooks) @nogc
{
	hooks.lock = &kgc_d_lock;
	hooks.stack = &kgc_d_describe_stack;
	hooks.unlock = &kgc_d_unlock;
	// The runtime does not declare @nogc what it runs with the world stopped.
	static if (!ownsMetadata)
		hooks.judged = cast(typeof(hooks.judged))&kgc_d_judged;
	if (kgc_set_hooks(heap, &hooks, hooks.sizeof))
		die("set its hooks");
	kgc_on_roots(heap, cast(kgc_roots_fn)&kgc_d_visit, null);
}

/// The last collection of an older runtime. Threads that still run keep what they can reach.
void collectWithoutCaller() @nogc
{
	ending = true;
	collectAll();
	ending = false;
}
