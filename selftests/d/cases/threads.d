// SPDX-License-Identifier: GPL-2.0 OR MIT
/// Threads, fibers, thread-local data and forks.
module threads;

import core.atomic : atomicExchange, atomicLoad, atomicOp, atomicStore;
import core.memory : GC;
import core.stdc.stdio : fflush, printf, stdout;
import core.stdc.stdlib : malloc;
import core.sys.posix.pthread;
import core.sys.posix.signal;
import core.sys.posix.unistd : getpid, pause;
import core.thread;
import rig;

private shared bool stop;
private shared size_t ready;
private Canary perThread;

/// Makes young and full pauses while `count` threads run `fn`, which goes on until `stop`.
private void whilePausing(size_t count, void delegate(size_t) fn)
{
	auto group = new ThreadGroup;

	void start(size_t id)
	{
		group.create({ fn(id); });
	}

	foreach (id; 0 .. count)
		start(id);
	while (atomicLoad(ready) < count)
		Thread.yield();
	foreach (round; 0 .. 20)
	{
		churn(256 << 10);
		GC.collect();
	}
	atomicStore(stop, true);
	group.joinAll();
}

private void holdUntilStop(size_t id)
{
	auto onStack = new Canary(id);

	perThread = new Canary(id + 100);
	atomicOp!"+="(ready, 1);
	while (!atomicLoad(stop))
	{
		if (id % 2)
			churn(1000);
		Thread.sleep(200.usecs);
	}
	onStack.check(id);
	perThread.check(id + 100);
}

void testStacksAndThreadLocalDataAreRoots()
{
	whilePausing(4, id => holdUntilStop(id));
}

void testThreadThatNeverAllocatesIsStoppedAndScanned()
{
	static shared size_t[2] slots;

	apart({
		foreach (id, ref slot; slots)
			slot = cast(size_t) cast(void*) new Canary(id);
	});
	whilePausing(2, (id) {
		auto object = cast(Canary) cast(void*) atomicExchange(&slots[id], size_t(0));

		atomicOp!"+="(ready, 1);
		while (!atomicLoad(stop))
			Thread.sleep(200.usecs);
		object.check(id);
	});
	assert(atomicLoad(Canary.deaths) <= 2);
}

@onlyKgc void testThreadsMayMaskEverySignalAndHaveASignalStack()
{
	whilePausing(2, (id) {
		stack_t stack = { ss_sp: malloc(1 << 16), ss_size: 1 << 16 };
		sigset_t all;

		sigfillset(&all);
		pthread_sigmask(SIG_SETMASK, &all, null);
		sigaltstack(&stack, null);
		new Fiber({ holdUntilStop(id); }).call();
	});
}

private extern (C) void* runForeign(void* id)
{
	thread_attachThis();
	rt_moduleTlsCtor();
	holdUntilStop(cast(size_t) id);
	rt_moduleTlsDtor();
	thread_detachThis();
	return null;
}

private extern (C) void rt_moduleTlsCtor();
private extern (C) void rt_moduleTlsDtor();

/// The runtime's own collector loses the Thread if it collects while that is being attached.
@onlyKgc void testForeignThreadsAttachAndDetach()
{
	whilePausing(2, (id) {
		pthread_t thread;

		assert(!pthread_create(&thread, null, &runForeign, cast(void*) id));
		pthread_join(thread, null);
	});
	settle();
}

/// Nearly every stop finds a thread inside a switch.
@onlyKgc void testFibersKeepTheirObjectsWhereverTheirThreadIsStopped()
{
	whilePausing(2, (id) {
		auto outer = new Canary(id);
		Fiber[8] fibers;

		void inner()
		{
			for (size_t i; !atomicLoad(stop); i++)
			{
				auto mine = new Canary(i);

				foreach (switches; 0 .. 200)
					Fiber.yield();
				mine.check(i);
			}
		}

		void middle()
		{
			auto mine = new Canary(7);
			auto nested = new Fiber(&inner);

			for (; nested.state != Fiber.State.TERM; Fiber.yield())
				nested.call();
			mine.check(7);
		}

		foreach (ref fiber; fibers)
			fiber = new Fiber(&middle);
		atomicOp!"+="(ready, 1);
		for (bool any = true; any;)
		{
			any = false;
			foreach (fiber; fibers)
			{
				any |= fiber.state != Fiber.State.TERM;
				if (fiber.state != Fiber.State.TERM)
					fiber.call();
			}
		}
		outer.check(id);
	});
}

/// The thread stands where its record already names the outer stack, and it is still on the fiber's.
@onlyKgc void testAThreadThatStaysInsideASwitchKeepsItsFibersObjects()
{
	whilePausing(1, (id) {
		new Fiber({
			ThreadBase self = Thread.getThis();
			auto current = &__traits(getMember, self, "m_curr"), inner = *current;

			__traits(getMember, self, "m_lock") = true;
			*current = inner.within;
			holdUntilStop(id);
			*current = inner;
			__traits(getMember, self, "m_lock") = false;
		}).call();
	});
}

/// A fiber's stack has four pages by default, and the pause runs on it.
void testAFiberWithHalfItsStackLeftCanCollect()
{
	auto outer = new Canary(1);
	auto fiber = new Fiber({
		size_t[1000] used = 1;
		auto mine = new Canary(2);

		foreach (i; 0 .. 3000)
			new Canary(i);
		settle();
		Fiber.yield();
		mine.check(2);
		GC.addRange(used.ptr, used.sizeof);
		GC.removeRange(used.ptr);
	});

	fiber.call();
	settle();
	fiber.call();
	outer.check(1);
}

void testThreadsAndFibersComeAndGoDuringPauses()
{
	whilePausing(2, (id) {
		atomicOp!"+="(ready, 1);
		while (!atomicLoad(stop))
		{
			auto object = new Canary(id);

			apart({ object.check(id); });
			apart({ new Fiber({ new Canary(1).check(1); }).call(); });
		}
	});
}

void testTheProgramCanSuspendAllThreadsItself()
{
	whilePausing(1, (id) {
		atomicOp!"+="(ready, 1);
		while (!atomicLoad(stop))
		{
			thread_suspendAll();
			thread_resumeAll();
			churn(1000);
			// Or the main thread may be suspended again before it has run, for minutes on end.
			Thread.sleep(50.usecs);
		}
	});
}

void testNoThreadIsStoppedInACriticalRegion()
{
	static if (is(typeof(thread_enterCriticalRegion)))
	{
		whilePausing(1, (id) {
			atomicOp!"+="(ready, 1);
			foreach (round; 0 .. 3)
			{
				thread_enterCriticalRegion();

				const before = GC.profileStats().numCollections;

				Thread.sleep(20.msecs);
				// The last pause may not have been counted yet.
				assert(GC.profileStats().numCollections <= before + 1);
				thread_exitCriticalRegion();
				Thread.sleep(1.msecs);
			}
		});
	}
}

/// The runtime's own collector waits in the child for the threads that stayed behind.
@onlyKgc void testChildOfAThreadedProgramCollectsAndStartsThreads()
{
	static shared bool forked;

	// No thread may start or end meanwhile: the child would inherit the runtime's other locks.
	whilePausing(3, (id) {
		auto mine = new Canary(id);

		if (id)
		{
			holdUntilStop(id);
			while (!atomicLoad(forked))
				Thread.sleep(1.msecs);
			return;
		}
		scope (exit)
			atomicStore(forked, true);
		atomicOp!"+="(ready, 1);
		while (atomicLoad(ready) < 3)
			Thread.yield();
		foreach (round; 0 .. 4)
		{
			assert(!inChild({
				settle();
				apart({ settle(); });
				mine.check(id);
				mine.number++;
			}));
			mine.check(id);
		}
	});
}

/// For kgcctl to look at: a thread that holds 1000 objects in a fiber, and one that sleeps.
void serve()
{
	new Thread({ for (;;) pause(); }).start();
	new Fiber({
		auto kept = new Canary[1000];

		foreach (i, ref object; kept)
			object = new Canary(i);
		printf("pid=%d\n", getpid());
		fflush(stdout);
		for (;; Thread.sleep(10.msecs))
		{
			foreach (i, object; kept)
				object.check(i);
			churn(20_000);
		}
	}).call();
}
