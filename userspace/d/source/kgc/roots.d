// SPDX-License-Identifier: GPL-2.0 OR MIT
/**
 * The roots and ranges that the program and its runtime add. They are kept here because D's may lie
 * in the heap, must be listed, and change in threads that a finalizer may be waiting for.
 */
module kgc.roots;

import core.gc.gcinterface : Range, Root;
import core.internal.container.treap : Treap;
import core.sys.posix.pthread : pthread_mutex_lock, pthread_mutex_t, pthread_mutex_unlock;
import kgc.libkgc;

version (LDC) pragma(LDC_no_moduleinfo);

package nothrow:

private __gshared pthread_mutex_t mutex;
private __gshared Treap!Root roots;
private __gshared Treap!Range ranges;

void initRoots() @nogc
{
	roots.initialize(0x9e37_79b9_7f4a_7c15);
	ranges.initialize(0x9e37_79b9_7f4a_7c15);
}

/// It comes after the heap's lock and the runtime's list of threads.
void lockRoots() @nogc
{
	pthread_mutex_lock(&mutex);
}

void unlockRoots() @nogc
{
	pthread_mutex_unlock(&mutex);
}

private ref tableOf(T)()
{
	static if (is(T == Root))
		return roots;
	else
		return ranges;
}

void add(T)(T item) @nogc
{
	lockRoots();
	scope (failure)
		unlockRoots();
	tableOf!T.insert(item);
	unlockRoots();
}

void remove(T)(T item) @nogc
{
	lockRoots();
	tableOf!T.remove(item);
	unlockRoots();
}

int each(T)(scope int delegate(ref T) nothrow fn)
{
	lockRoots();
	scope (exit)
		unlockRoots();
	return tableOf!T.opApply(fn);
}

/// With the lock held.
void visitRoots(kgc_visitor* visitor)
{
	foreach (ref root; roots)
		kgc_visit(visitor, root.proot);
	foreach (ref range; ranges)
		kgc_visit_range(visitor, range.pbot, range.ptop, 0);
}
