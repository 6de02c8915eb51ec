// SPDX-License-Identifier: GPL-2.0 OR MIT
/// `d-rows ROW DIVISOR` runs one of the D rows at that fraction of its size, and prints a JSON object.
module rows;

import core.gc.config : config;
import core.stdc.stdio : printf;
import core.stdc.stdlib : getenv, malloc;
import core.thread : ThreadGroup;
import core.time : MonoTime;
import std.array : appender, split;
import std.conv : text, to;
import std.json : JSONValue, parseJSON;

private:

enum stallNs = 100_000, maxStalls = 1 << 20;

__gshared size_t divisor;

/// Notes each long gap between two ticks, outside the collected heap.
struct Watch
{
	long start, last;
	long* stalls;
	size_t count;

	void begin()
	{
		stalls = cast(long*) malloc(maxStalls * long.sizeof);
		start = last = MonoTime.currTime.ticks;
	}

	void tick()
	{
		const now = MonoTime.currTime.ticks;

		if (now - last > stallNs && count < maxStalls)
			stalls[count++] = now - last;
		last = now;
	}

	void put()
	{
		tick();
		printf(`, "start_ns": %ld, "elapsed_ns": %ld, "stalls_ns": [`, start, last - start);
		foreach (i, stall; stalls[0 .. count])
			printf(i ? ", %ld" : "%ld", stall);
		printf("]");
	}
}

Watch watch;
ulong seed = 1;

size_t below(size_t limit)
{
	seed ^= seed << 13;
	seed ^= seed >> 7;
	seed ^= seed << 17;
	return seed % limit;
}

final class Session
{
	string user;
	string[] roles;
	ubyte[] state;

	this(size_t id)
	{
		user = text("user-", id, "@example.org");
		roles = [text("group-", id % 1000), text("team-", id % 77)];
		state = new ubyte[120];
		state[0] = cast(ubyte) id;
	}
}

/// A million sessions take 450 MiB. A request renders four, and one in 16 replaces another.
ulong server()
{
	const entries = 1_000_000 / divisor;
	Session[string] sessions;
	ulong sum;

	foreach (id; 0 .. entries)
		sessions[text("session-", id)] = new Session(id);
	watch.begin();
	foreach (request; 0 .. 600_000 / divisor)
	{
		const first = below(entries - 4);
		string response;

		foreach (id; first .. first + 4)
		{
			auto session = sessions["session-" ~ id.to!string];

			response ~= `{"user":"` ~ session.user ~ `","role":"` ~ session.roles[id % 2] ~ `"},`;
			sum += session.state[0];
		}
		sum += response.length;
		if (request % 16 == 0)
			sessions[text("session-", first)] = new Session(first);
		if (request % 8 == 0)
			watch.tick();
	}
	return sum;
}

final class Node
{
	Node left, right;

	this(uint height)
	{
		if (!height)
			return;
		left = new Node(height - 1);
		right = new Node(height - 1);
	}

	size_t count()
	{
		return left ? 1 + left.count + right.count : 1;
	}
}

ulong growTrees(size_t nodes, uint keptHeight)
{
	auto kept = new Node(keptHeight);
	ulong sum;

	for (uint height = 4; height <= 16; height += 4)
	{
		foreach (i; 0 .. nodes / 4 >> (height + 1))
			sum += new Node(height).count;
	}
	return sum + kept.count;
}

ulong trees()
{
	return growTrees(16_000_000 / divisor, 18);
}

ulong threads()
{
	import core.atomic : atomicOp;

	auto group = new ThreadGroup;
	shared ulong sum;

	foreach (i; 0 .. 4)
		group.create({ atomicOp!"+="(sum, growTrees(2_000_000 / divisor, 15)); });
	group.joinAll();
	return sum;
}

struct Link
{
	Link* next;
	size_t value;
}

/// Long lists, each made by reversing the one before.
ulong lists()
{
	Link* list;
	ulong sum;

	foreach (i; 0 .. 1_000_000 / divisor)
		list = new Link(list, i);
	foreach (round; 0 .. 12)
	{
		Link* reversed;

		for (; list; list = list.next)
			reversed = new Link(reversed, list.value + round);
		list = reversed;
		sum += list.value;
	}
	return sum;
}

ulong parser()
{
	auto source = appender!string("[");
	__gshared JSONValue[4] recent;
	ulong sum;

	foreach (i; 0 .. 4000)
		source ~= text(`{"id":`, i, `,"name":"item `, i, `","tags":["a","bc"],"at":{"x":`, i, `}},`);
	source ~= "null]";
	foreach (round; 0 .. 1 + 50 / divisor)
	{
		recent[round % $] = parseJSON(source[]);
		sum += recent[round % $][round]["at"]["x"].integer;
	}
	return sum;
}

/// Many short arrays, and a few long ones, an element at a time.
ulong appending()
{
	__gshared int[][1000] kept;
	ulong sum;

	foreach (round; 0 .. 60_000 / divisor)
	{
		int[] array;

		foreach (int i; 0 .. round % 10_000 ? cast(int) below(400) : 2_000_000)
			array ~= i;
		kept[round % $] = array;
		sum += array.length;
	}
	return sum;
}

/// Up to a MiB each, of which the last 32 are kept. Every other one is left uninitialized.
ulong largeArrays()
{
	import std.array : uninitializedArray;

	__gshared ubyte[][32] kept;
	ulong sum;

	foreach (round; 0 .. 12_000 / divisor)
	{
		const length = 1 + below(1 << 20);
		auto array = round % 2 ? new ubyte[length] : uninitializedArray!(ubyte[])(length);

		array[0] = array[$ - 1] = cast(ubyte) round;
		kept[round % $] = array;
		sum += array[0] + length;
	}
	return sum;
}

/// One array of six million slices of one text, some of which are then replaced.
ulong slices()
{
	auto source = appender!string;
	ulong sum;

	foreach (i; 0 .. 6_000_000 / divisor)
	{
		source ~= "abcdefghij"[0 .. 1 + below(10)];
		source ~= ' ';
	}
	watch.begin();

	auto words = source[].split;

	// The call above takes as long as a pause, on any collector.
	watch.last = MonoTime.currTime.ticks;
	foreach (i; 0 .. words.length)
	{
		auto joined = words[i] ~ words[$ - 1 - i];

		sum += joined.length;
		if (i % 64 == 0)
		{
			words[i] = joined;
			watch.tick();
		}
	}
	return sum;
}

final class Resource
{
	static size_t closed;

	size_t handle;

	~this()
	{
		closed++;
	}
}

ulong destructors()
{
	__gshared Resource[10_000] kept;

	foreach (i; 0 .. 10_000_000 / divisor)
		kept[i % $] = new Resource;
	return Resource.closed > 5_000_000 / divisor;
}

public int main(string[] args)
{
	const run = ["server": &server, "trees": &trees, "lists": &lists, "parser": &parser,
		"appending": &appending, "large-arrays": &largeArrays, "slices": &slices,
		"threads": &threads, "destructors": &destructors][args[1]];

	// The preloaded library only warns if it has no adapter.
	if ((config.gc == "kgc") != (getenv("LD_PRELOAD") !is null))
		return 1;
	divisor = args[2].to!size_t;
	printf(`{"checksum": %lu`, run());
	if (watch.stalls)
		watch.put();
	printf("}\n");
	return 0;
}
