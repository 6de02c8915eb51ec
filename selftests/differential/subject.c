// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * usage: subject --draw SEED    prints the steps of a seed
 *        subject STEP...        runs them, and exits with 0 if nothing went wrong
 *
 * A step is an event and the seed of its dice, such as fork:17.
 */
#include <dlfcn.h>

#include "events.h"

#define RUNNING_STEPS 20

struct event {
	const char *name;
	void (*run)(struct dice *dice);
	enum phase phase;
	unsigned int weight, needs, ruled_out_by;
};

#define EVENT_ROW(name, ...)                     \
	{                                        \
#name, event_##name, __VA_ARGS__ \
	}
static const struct event events[] = { EVENTS(EVENT_ROW) };

unsigned int facts;
static enum phase phase;
static char **remaining;

static void draw_steps(struct dice *dice, enum phase of, unsigned int count)
{
	while (count--) {
		const struct event *chosen = NULL;
		unsigned int total = 0;

		for (const struct event *event = events; event < events + ARRAY_SIZE(events);
		     event++) {
			if (event->phase != of)
				continue;
			total += event->weight;
			if (roll(dice, total) < event->weight)
				chosen = event;
		}
		printf("%s:%zu\n", chosen->name, roll(dice, 1000));
	}
}

static void draw(uint64_t seed)
{
	struct dice dice = { scramble(seed) };

	draw_steps(&dice, BEFORE_INIT, roll(&dice, 5));
	draw_steps(&dice, EMPTY_HEAP, one_in(&dice, 8));
	draw_steps(&dice, RUNNING, RUNNING_STEPS);
}

static const struct event *parse_step(const char *step, struct dice *dice)
{
	size_t length = strcspn(step, ":");

	dice->state = step[length] ? strtoull(step + length + 1, NULL, 10) : 0;
	for (const struct event *event = events; event < events + ARRAY_SIZE(events); event++)
		if (!strncmp(event->name, step, length) && !event->name[length])
			return event;
	fail("%s is no event", step);
}

static void advance_to(enum phase goal)
{
	if (phase == BEFORE_INIT && goal > phase) {
		GC_set_handle_fork(1);
		GC_INIT();
		GC_set_max_retries(2);
		phase = EMPTY_HEAP;
	}
	if (phase == EMPTY_HEAP && goal > phase) {
		main_grove = grove_plant(0, MAIN_GROVE_TREES);
		phase = RUNNING;
	}
}

static void run_step(const char *step)
{
	struct dice dice;
	const struct event *event = parse_step(step, &dice);

	advance_to(event->phase);
	if (event->phase != phase || event->needs & ~facts || event->ruled_out_by & facts) {
		note("%s is ruled out", step);
		return;
	}
	note("%s", step);
	threads_wake();
	event->run(&dice);
	if (phase == RUNNING)
		grove_tend(main_grove, 0);
	atlas_check(step);
	descriptors_check();
}

void skip_remaining_steps(void)
{
	while (*remaining)
		remaining++;
}

void run_remaining_steps(void)
{
	while (*remaining)
		run_step(*remaining++);
	note("the end");
	advance_to(RUNNING);
	threads_wake();
	grove_prove(main_grove);
	threads_join();
	atlas_check("the end");
	descriptors_check();
	children_reap();
	exit(0);
}

int main(int argc, char **argv)
{
	Dl_info library;

	if (argc == 3 && !strcmp(argv[1], "--draw")) {
		draw(strtoull(argv[2], NULL, 10));
		return 0;
	}
	expect(dladdr(GC_get_version, &library), "no library has GC_get_version");
	note("on %s", library.dli_fname);
	facts = geteuid() ? 0 : PRIVILEGED;
	remaining = argv + 1;
	run_remaining_steps();
}
