// SPDX-License-Identifier: GPL-2.0 OR MIT
/// Runs the one unittest block whose function lies at the given distance from `anchor`.
module runner;

import core.runtime : Runtime, UnitTestResult;
import core.stdc.stdlib : strtol;

extern (C) __gshared string[] rt_options = ["oncycle=ignore"];

shared static this()
{
	Runtime.extendedModuleUnitTester = () => UnitTestResult(0, 0, true, false);
}

extern (C) void anchor()
{
}

void main()
{
	const distance = strtol(Runtime.cArgs.argv[1], null, 10);

	(cast(void function())(cast(void*)&anchor + distance))();
}
