// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "kgcctl/commands/commands.h"

void print_pause_heading(void)
{
	puts("    PID    SEQ KIND             CAUSE              PAUSE  BEFORE   AFTER  CARDS WORKERS STOPPED  COMMAND");
}

static void print_phase(const json_t *phase)
{
	uint64_t workers = number_of(phase, "workers");

	printf("%15s%-26s min %7s  avg %7s  max %7s  workers %-2" PRIu64 " work %" PRIu64 "\n", "",
	       string_of(phase, "phase"), duration_text(number_of(phase, "min_ns")).s,
	       duration_text(number_of(phase, "sum_ns") / (workers ?: 1)).s,
	       duration_text(number_of(phase, "max_ns")).s, workers, number_of(phase, "work"));
}

uint64_t stopped_ns(const json_t *event)
{
	return number_of(json_object_get(event, "stop"), "stopped_ns") ?:
		       number_of(json_object_get(event, "pause"), "pause_ns");
}

static void print_stop(const json_t *event)
{
	printf("%7" PRIu64 " %6s %-16s %-16s %7s %7s %7s %6s %7s %7s  %s\n",
	       number_of(event, "pid"), "-", string_of(json_object_get(event, "stop"), "reason"),
	       "-", "-", "-", "-", "-", "-", duration_text(stopped_ns(event)).s,
	       name_text(event).s);
}

void print_pause(const json_t *event, bool phases)
{
	const json_t *pause = json_object_get(event, "pause"), *phase;
	int error = number_of(event, "error");
	size_t i;

	if (!pause) {
		print_stop(event);
		return;
	}
	printf("%7" PRIu64 " %6" PRIu64 " %-16s %-16s %7s %7s %7s %6" PRIu64 " %7" PRIu64
	       " %7s  %s\n",
	       number_of(event, "pid"), number_of(pause, "sequence"), string_of(pause, "kind"),
	       string_of(pause, "cause"), duration_text(number_of(pause, "pause_ns")).s,
	       bytes_text(number_of(pause, "used_before")).s,
	       bytes_text(number_of(pause, "used_after")).s, number_of(pause, "dirty_cards"),
	       number_of(pause, "workers"), duration_text(stopped_ns(event)).s, name_text(event).s);
	if (error)
		printf("%15sfailed: %s\n", "",
		       error == EUCLEAN ? string_of(json_object_get(event, "failure"), "message") :
					  strerror(error));
	if (phases)
		json_array_foreach(json_object_get(event, "phases"), i, phase)
			print_phase(phase);
}

void watch_pauses(const struct args *args, const struct watcher *watcher)
{
	struct feed *feed = feed_open(args->target, watcher->timeline);
	uint64_t deadline = args->duration_ns ? now_ns() + args->duration_ns : NO_DEADLINE;
	enum event heard = EVENT_MESSAGE;

	if (!args->target.pid) {
		json_t *heaps = fetch_heaps();

		tell_of_hidden(count_hidden(heaps));
		json_decref(heaps);
	}
	catch_interrupts();
	watcher->started(args);
	for (uint64_t left = args->count; left;) {
		json_t *event;

		heard = feed_next(feed, deadline, &event);
		if (heard == EVENT_OVERRUN) {
			watcher->dropped(args);
			continue;
		}
		if (heard != EVENT_MESSAGE)
			break;
		watcher->pause(args, event);
		json_decref(event);
		left--;
	}
	if (heard == EVENT_END)
		say("the heap of process %u has gone", args->target.pid);
}

static void watch_started(const struct args *args)
{
	if (!args->json)
		print_pause_heading();
	fflush(stdout);
}

static void watch_pause(const struct args *args, const json_t *event)
{
	if (args->json)
		print_json(stdout, event);
	else
		print_pause(event, args->phases);
	fflush(stdout);
}

static void watch_dropped(const struct args *args)
{
	if (args->json)
		puts("{\"dropped\":true}");
	say("events were dropped: they came faster than they were read");
}

static void print_time(uint64_t ns)
{
	time_t seconds = (time_t)(ns / NS_PER_SECOND);
	char text[32];

	strftime(text, sizeof(text), "%m-%d %T", localtime(&seconds));
	printf("%s.%03u", text, (unsigned int)(ns % NS_PER_SECOND / 1000000));
}

static void show_past(const struct args *args)
{
	json_t *events = fetch_past(args->target, args->past_ns);

	if (!args->json)
		printf("%-18s", "TIME");
	watch_started(args);
	for (size_t left = MIN(json_array_size(events), args->count); left; left--) {
		const json_t *event = json_array_get(events, left - 1);

		if (!args->json)
			print_time(number_of(event, "time_ns"));
		watch_pause(args, event);
	}
	if (!args->target.pid)
		tell_of_hidden(count_hidden(NULL));
	json_decref(events);
}

enum status cmd_watch(const struct args *args)
{
	static const struct watcher watcher = {
		.started = watch_started,
		.pause = watch_pause,
		.dropped = watch_dropped,
	};

	if (args->past_ns)
		show_past(args);
	else
		watch_pauses(args, &watcher);
	return STATUS_OK;
}
