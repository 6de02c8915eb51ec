// SPDX-License-Identifier: GPL-2.0 OR MIT
/**
 * What core.memory.GC promises. `cases` lists the cases, `cases NAME` runs one, and `cases all` runs
 * each in a child and prints those that fail. They pass on the runtime's own collector too, unless
 * they are marked.
 */
module rig;

import core.atomic : atomicLoad, atomicOp;
import core.gc.config : config;
import core.memory : GC;
import core.stdc.stdio : fflush, printf, stdout;
import core.sys.posix.sys.wait : waitpid;
import core.sys.posix.unistd : _exit, alarm, fork;
import core.thread : Thread;
static import blocks;
static import finalizers;
static import threads;

/// The runtime's own collector fails such a case.
enum onlyKgc;

bool onKgc()
{
	GC.disable();
	GC.enable();
	return config.gc == "kgc";
}

/// An object that knows whether it has been collected.
class Canary
{
	static shared size_t deaths;

	size_t number;
	size_t[] payload;

	this(size_t number)
	{
		this.number = number;
		payload = [number, ~number];
	}

	~this()
	{
		number = size_t.max;
		atomicOp!"+="(deaths, 1);
	}

	void check(size_t expected)
	{
		assert(GC.addrOf(cast(void*) this) && GC.addrOf(payload.ptr));
		assert(number == expected && payload[0] == expected && payload[1] == ~expected);
	}
}

/// Overwrites whatever has been freed, and with a small nursery makes pauses of every kind.
void churn(size_t bytes = 1 << 20)
{
	for (size_t done, i; done < bytes; i++)
	{
		const size = 16 + i % 4 * 16;

		(cast(ubyte*) GC.malloc(size, i & 4 ? GC.BlkAttr.NO_SCAN : 0))[0 .. size] = 0xa5;
		done += size;
	}
}

void settle()
{
	churn();
	GC.collect();
	churn();
}

/// What `fn` leaves on a stack or in registers ends with its thread.
void apart(void delegate() fn)
{
	new Thread(fn).start().join();
}

size_t deathsAfterCollecting()
{
	GC.collect();
	return atomicLoad(Canary.deaths);
}

/// `value` is `expected`, but for what a few stale words keep.
bool nearly(size_t value, size_t expected)
{
	return value <= expected && value >= expected - expected / 20;
}

/// Returns the child's wait status.
int inChild(scope void delegate() fn)
{
	const child = fork();
	int status;

	assert(child >= 0);
	if (!child)
	{
		alarm(120);
		try
			fn();
		catch (Throwable thrown)
		{
			printf("%.*s:%zu: %.*s\n", cast(int) thrown.file.length, thrown.file.ptr, thrown.line,
				cast(int) thrown.msg.length, thrown.msg.ptr);
			fflush(stdout);
			_exit(1);
		}
		_exit(0);
	}
	while (waitpid(child, &status, 0) != child)
	{
	}
	return status;
}

private int runIn(alias cases)(string wanted)
{
	int failures;

	static foreach (name; __traits(allMembers, cases))
	{
		static if (name.length > 4 && name[0 .. 4] == "test")
		{{
			alias fn = __traits(getMember, cases, name);

			if (wanted == name[4 .. $])
				fn();
			if (!wanted)
				printf("%s\n", name.ptr + 4);
			if (wanted == "all" && (!__traits(getAttributes, fn).length || onKgc))
			{
				const status = inChild({ fn(); });

				printf("%s %s\n", status ? "FAILED".ptr : "passed".ptr, name.ptr + 4);
				fflush(stdout);
				failures += status != 0;
			}
		}}
	}
	return failures;
}

int main(string[] args)
{
	const wanted = args.length > 1 ? args[1] : null;

	if (wanted == "collector")
		return printf("%s\n", onKgc ? "kgc".ptr : "own".ptr) < 0;
	if (wanted == "exit")
		finalizers.leaveGarbageAtExit();
	if (wanted == "serve")
		threads.serve();
	return runIn!blocks(wanted) + runIn!finalizers(wanted) + runIn!threads(wanted) != 0;
}
