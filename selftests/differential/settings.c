// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events that choose kgc's settings, which libgc ignores. */
#include "events.h"

static void set(const char *name, const char *value)
{
	note("  %s=%s", name, value);
	must(setenv(name, value, 1));
}

void event_small_nursery(struct dice *dice)
{
	static const char *const sizes[] = { "256k", "1m", "2m" };

	set("KGC_NURSERY", *pick(dice, sizes));
}

void event_constant_cycles(struct dice *dice)
{
	set("KGC_CONCURRENT", "always");
}

void event_setting(struct dice *dice)
{
	static const struct setting {
		const char *name, *value;
		unsigned int facts;
	} settings[] = {
		{ "KGC_WORKERS", "1", 0 },
		{ "KGC_WORKERS", "3", THREADED },
		{ "KGC_ATTACH", "1", THREADED | ATTACHED },
		{ "KGC_DONATE", "1", THREADED },
		{ "KGC_CONCURRENT", "never", 0 },
		{ "KGC_MARK_STACK", "64", 0 },
		{ "KGC_VERIFY", "1", 0 },
		{ "KGC_PAUSE_GOAL", "100us", 0 },
		{ "KGC_LOG", "/dev/null", 0 },
	};
	const struct setting *setting = pick(dice, settings);

	set(setting->name, setting->value);
	facts |= setting->facts;
}
