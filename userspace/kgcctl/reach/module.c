// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The transport for heaps in the module. */

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "kgcctl/reach/channel.h"
#include "kgcctl/reach/reach.h"

static json_t *call(struct target target, enum kgc_cmd cmd, int flags)
{
	struct channel channel;
	json_t *answer;

	channel_open(&channel, target);
	answer = channel_call(&channel, channel_request(&channel, cmd, flags));
	channel_close(&channel);
	return answer;
}

static json_t *in_module(json_t *heap)
{
	json_object_set_new(heap, "backend", json_string("kernel"));
	return heap;
}

static void module_list(json_t *heaps)
{
	struct channel channel;
	json_t *answer, *heap;
	size_t i;

	if (!channel_try_open(&channel, (struct target){}))
		return;
	answer = channel_call(&channel, channel_request(&channel, KGC_CMD_GET, NLM_F_DUMP));
	channel_close(&channel);
	json_array_foreach(answer, i, heap)
		json_array_append(heaps, in_module(heap));
	json_decref(answer);
}

static json_t *module_describe(struct heap *heap)
{
	json_t *answer = call(heap->target, KGC_CMD_GET, NLM_F_ACK);
	json_t *description = json_incref(json_array_get(answer, 0));

	json_decref(answer);
	return in_module(description);
}

static void module_set(struct heap *heap, const struct assignment *assignments, size_t count)
{
	struct subject *subjects = xcalloc(count + 1, sizeof(*subjects));
	struct channel channel;
	struct nl_msg *request;
	struct nlattr *nest;

	channel_open(&channel, heap->target);
	request = channel_request(&channel, KGC_CMD_SET, NLM_F_ACK);
	nest = nla_nest_start(request, KGC_A_OPTIONS | NLA_F_NESTED);
	for (size_t i = 0; i < count; i++) {
		subjects[i] = (struct subject){ assignments[i].text,
						nlmsg_hdr(request)->nlmsg_len };
		nla_put_u64(request, KGC_NEST_TYPE(assignments[i].option), assignments[i].value);
	}
	nla_nest_end(request, nest);
	channel.subjects = subjects;
	json_decref(channel_call(&channel, request));
	channel_close(&channel);
	free(subjects);
}

static json_t *module_census(struct heap *heap)
{
	json_t *messages = call(heap->target, KGC_CMD_CENSUS, NLM_F_DUMP), *message;
	json_t *rows = json_array();
	size_t i;

	json_array_foreach(messages, i, message)
		if (json_object_get(message, "row"))
			json_array_append(rows, json_object_get(message, "row"));
	json_decref(messages);
	return rows;
}

/* The "done-ntf" of @request, or NULL at the deadline. Closing the socket withdraws the request. */
static json_t *await_outcome(struct channel *channel, struct nl_msg *request, uint64_t deadline_ns)
{
	struct nlmsghdr *message;
	json_t *outcome = NULL;
	enum event event;

	channel_send(channel, request);
	event = channel_next(channel, deadline_ns, &message);
	if (event == EVENT_MESSAGE)
		outcome = decode_message(message);
	else if (event != EVENT_DEADLINE)
		die(STATUS_FAILED, "the kernel had no memory for its answer");
	channel_close(channel);
	return outcome;
}

static json_t *module_pause(struct heap *heap, enum kgc_pause_kind kind, uint64_t deadline_ns)
{
	struct channel channel;
	struct nl_msg *request;

	channel_open(&channel, heap->target);
	request = channel_request(&channel, KGC_CMD_COLLECT, 0);
	nla_put_u32(request, KGC_A_KIND, kind);
	return await_outcome(&channel, request, deadline_ns);
}

static int module_walk(struct heap *heap, bool in_place, uint64_t deadline_ns)
{
	struct channel channel;
	struct nl_msg *request;
	int ends[2], error;
	json_t *outcome;

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
		die(STATUS_FAILED, "cannot make a pipe: %s", strerror(errno));
	channel_open(&channel, heap->target);
	request = channel_request(&channel, KGC_CMD_WALK, 0);
	nla_put_u32(request, KGC_A_PIPE, ends[1]);
	if (in_place)
		nla_put_flag(request, KGC_A_IN_PLACE);
	outcome = await_outcome(&channel, request, deadline_ns);
	error = outcome ? (int)number_of(outcome, "error") : ETIME;
	json_decref(outcome);
	close(ends[1]);
	if (error)
		close(ends[0]);
	return error ? -error : ends[0];
}

const struct transport module_transport = {
	.list = module_list,
	.describe = module_describe,
	.set = module_set,
	.census = module_census,
	.pause = module_pause,
	.follow = feed_add_module,
	.walk = module_walk,
};
