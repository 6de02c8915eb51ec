// SPDX-License-Identifier: GPL-2.0 OR MIT
/// A library whose destructors go away with it.
module plugin;

private __gshared size_t* count;

private struct Part
{
	~this()
	{
		++*count;
	}
}

private class Whole
{
	Part* part;
	Part[] parts;

	~this()
	{
		++*count;
	}
}

/// Three destructors will run for each.
pragma(mangle, "makeObjects") export Object[] makeObjects(size_t* destroyed)
{
	Object[] objects;

	count = destroyed;
	foreach (i; 0 .. 100)
	{
		auto whole = new Whole;

		whole.part = new Part;
		whole.parts = new Part[1];
		objects ~= whole;
	}
	return objects;
}
