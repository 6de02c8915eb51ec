// SPDX-License-Identifier: GPL-2.0 OR MIT
/* collect and verify: ask the program for a pause, and wait for it. */

#include <errno.h>
#include <string.h>

#include "channel.h"
#include "decode.h"
#include "json.h"
#include "output.h"
#include "watch.h"

/* Exiting closes the socket, which withdraws the request. */
static json_t *request_pause(const struct args *args, enum kgc_pause_kind kind)
{
	uint64_t deadline = now_ns() + args->timeout_ns;
	struct nlmsghdr *message;
	struct channel channel;
	struct nl_msg *request;
	enum event event;
	json_t *outcome;

	channel_open(&channel, args->target);
	request = channel_request(&channel, KGC_CMD_COLLECT, 0);
	nla_put_u32(request, KGC_A_KIND, kind);
	channel_send(&channel, request);

	event = channel_next(&channel, deadline, &message);
	if (event == EVENT_DEADLINE)
		die_unanswered(args);
	if (event != EVENT_MESSAGE)
		die(STATUS_FAILED, "the kernel had no memory for its answer");
	outcome = decode_message(message);
	channel_close(&channel);
	return outcome;
}

static void check_outcome(const struct args *args, const json_t *outcome)
{
	const json_t *failure = json_object_get(outcome, "failure");
	int error = number_of(outcome, "error");

	if (error == EUCLEAN)
		die(STATUS_CORRUPT,
		    "the heap of process %u is corrupt: %s: object %s, slot %s, value %s",
		    args->target.pid, string_of(failure, "message"), string_of(failure, "object"),
		    string_of(failure, "slot"), string_of(failure, "value"));
	if (error && !json_object_get(outcome, "pause"))
		die(STATUS_NO_HEAP, "the heap of process %u went before it paused",
		    args->target.pid);
	if (error)
		die(STATUS_FAILED, "the pause failed: %s", strerror(error));
}

static json_t *pause_or_die(const struct args *args, enum kgc_pause_kind kind)
{
	json_t *outcome = request_pause(args, kind);

	if (args->json)
		print_json(stdout, outcome);
	check_outcome(args, outcome);
	return outcome;
}

enum status cmd_collect(const struct args *args)
{
	json_t *outcome = pause_or_die(args, args->kind ?: KGC_PAUSE_FULL);

	if (!args->json) {
		print_pause_heading();
		print_pause(outcome, true);
	}
	return STATUS_OK;
}

enum status cmd_verify(const struct args *args)
{
	json_t *outcome = pause_or_die(args, KGC_PAUSE_VERIFY);

	if (!args->json)
		printf("the heap of process %u is sound; the pause took %s\n", args->target.pid,
		       duration_text(number_of(json_object_get(outcome, "pause"), "pause_ns")).s);
	return STATUS_OK;
}
