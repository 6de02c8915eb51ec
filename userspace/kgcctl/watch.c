// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "channel.h"
#include "decode.h"
#include "json.h"
#include "output.h"
#include "watch.h"

void print_pause_heading(void)
{
	puts("    PID    SEQ KIND             CAUSE              PAUSE  BEFORE   AFTER  CARDS WORKERS  COMMAND");
}

static void print_phase(const json_t *phase)
{
	uint64_t workers = number_of(phase, "workers");

	printf("%15s%-26s min %7s  avg %7s  max %7s  workers %-2" PRIu64 " work %" PRIu64 "\n", "",
	       string_of(phase, "phase"), duration_text(number_of(phase, "min_ns")).s,
	       duration_text(number_of(phase, "sum_ns") / (workers ?: 1)).s,
	       duration_text(number_of(phase, "max_ns")).s, workers, number_of(phase, "work"));
}

void print_pause(const json_t *event, bool phases)
{
	const json_t *pause = json_object_get(event, "pause"), *phase;
	int error = number_of(event, "error");
	size_t i;

	printf("%7" PRIu64 " %6" PRIu64 " %-16s %-16s %7s %7s %7s %6" PRIu64 " %7" PRIu64 "  %s\n",
	       number_of(event, "pid"), number_of(pause, "sequence"), string_of(pause, "kind"),
	       string_of(pause, "cause"), duration_text(number_of(pause, "pause_ns")).s,
	       bytes_text(number_of(pause, "used_before")).s,
	       bytes_text(number_of(pause, "used_after")).s, number_of(pause, "dirty_cards"),
	       number_of(pause, "workers"), name_text(event).s);
	if (error)
		printf("%15sfailed: %s\n", "",
		       error == EUCLEAN ? string_of(json_object_get(event, "failure"), "message") :
					  strerror(error));
	if (phases)
		json_array_foreach(json_object_get(event, "phases"), i, phase)
			print_phase(phase);
}

/* Returns false once the subscription is over. */
static bool deliver(struct channel *channel, struct nlmsghdr *message, const struct args *args,
		    const struct watcher *watcher)
{
	bool done = genlmsg_hdr(message)->cmd == KGC_CMD_DONE_NTF;
	json_t *event = decode_message(message);

	if (!done)
		watcher->pause(args, event);
	else if (number_of(event, "error") == ESRCH)
		say("the heap of process %u has gone", args->target.pid);
	else
		channel_fail(channel, number_of(event, "error"), NULL);
	json_decref(event);
	return !done;
}

void watch_pauses(const struct args *args, const struct watcher *watcher)
{
	uint64_t deadline = NO_DEADLINE, left = args->count;
	struct nlmsghdr *message;
	struct channel channel;
	struct nl_msg *request;
	bool started = false;

	channel_open(&channel, args->target);
	request = channel_request(&channel, KGC_CMD_SUBSCRIBE, NLM_F_ACK);
	if (watcher->timeline)
		nla_put_flag(request, KGC_A_TIMELINE);
	channel_send(&channel, request);

	while (left) {
		enum event event = channel_next(&channel, deadline, &message);

		/* A pause can overtake the acknowledgement. */
		if (!started) {
			started = true;
			catch_interrupts();
			if (args->duration_ns)
				deadline = now_ns() + args->duration_ns;
			watcher->started(args);
		}

		if (event == EVENT_OVERRUN)
			watcher->dropped(args);
		else if (event == EVENT_MESSAGE)
			left = deliver(&channel, message, args, watcher) ? left - 1 : 0;
		else if (event != EVENT_END)
			break;
	}
	channel_close(&channel);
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

enum status cmd_watch(const struct args *args)
{
	static const struct watcher watcher = {
		.started = watch_started,
		.pause = watch_pause,
		.dropped = watch_dropped,
	};

	watch_pauses(args, &watcher);
	return STATUS_OK;
}
