// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>

#include "kgcctl/reach/channel.h"
#include "kgcctl/reach/reach.h"

/* Nothing announces a new heap on the user back end. */
#define SEARCH_NS NS_PER_SECOND

/* @early is an event that overtook the acknowledgement. @turn is the ring to be read next. */
struct feed {
	struct target target;
	bool timeline;
	bool subscribed;
	struct channel channel;
	json_t *early;
	struct ring *rings;
	size_t nr_rings;
	size_t turn;
	uint64_t next_search_ns;
};

static void add_ring(struct panel *panel, void *data)
{
	struct feed *feed = data;
	struct panel own = *panel;

	if (panel->head.in_module)
		return;
	for (size_t i = 0; i < feed->nr_rings; i++)
		if (feed->rings[i].panel.process->pid == panel->process->pid &&
		    feed->rings[i].panel.address == panel->address)
			return;
	own.process = process_open(panel->process->pid);
	feed->rings = xgrow(feed->rings, feed->nr_rings + 1, sizeof(*feed->rings));
	ring_open(&feed->rings[feed->nr_rings++], &own, feed->timeline);
}

static void search_if_due(struct feed *feed)
{
	if (feed->target.pid || now_ns() < feed->next_search_ns)
		return;
	panel_for_each(add_ring, feed);
	feed->next_search_ns = now_ns() + SEARCH_NS;
}

/* EVENT_DEADLINE also for an acknowledgement. */
static enum event hear_module(struct feed *feed, uint64_t deadline_ns, json_t **event)
{
	struct nlmsghdr *message;
	enum event heard = channel_next(&feed->channel, deadline_ns, &message);

	if (heard != EVENT_MESSAGE)
		return heard == EVENT_END ? EVENT_DEADLINE : heard;
	*event = decode_message(message);
	if (genlmsg_hdr(message)->cmd != KGC_CMD_DONE_NTF)
		return EVENT_MESSAGE;
	if (number_of(*event, "error") != ESRCH)
		die_refused(feed->target, number_of(*event, "error"), NULL);
	json_decref(*event);
	*event = NULL;
	return EVENT_END;
}

static void subscribe(struct feed *feed)
{
	struct nl_msg *request = channel_request(&feed->channel, KGC_CMD_SUBSCRIBE, NLM_F_ACK);

	if (feed->timeline)
		nla_put_flag(request, KGC_A_TIMELINE);
	nla_put_flag(request, KGC_A_ALL_STOPS);
	channel_send(&feed->channel, request);
	feed->subscribed = hear_module(feed, NO_DEADLINE, &feed->early) != EVENT_END;
}

void feed_add_module(struct feed *feed, struct heap *heap)
{
	if (heap)
		channel_open(&feed->channel, feed->target);
	if (heap || channel_try_open(&feed->channel, feed->target))
		subscribe(feed);
}

void feed_add_panels(struct feed *feed, struct heap *heap)
{
	if (heap)
		add_ring(heap->panel, feed);
	search_if_due(feed);
}

struct feed *feed_open(struct target target, bool timeline)
{
	struct feed *feed = xcalloc(1, sizeof(*feed));

	feed->target = target;
	feed->timeline = timeline;
	if (target.pid) {
		heap_open(target)->transport->follow(feed, heap_open(target));
	} else {
		module_transport.follow(feed, NULL);
		user_transport.follow(feed, NULL);
	}
	return feed;
}

/* They take turns, so that a busy heap hides no other. */
static enum event hear_rings(struct feed *feed, json_t **event)
{
	for (size_t left = feed->nr_rings; left; left--) {
		struct ring *ring = &feed->rings[feed->turn++ % feed->nr_rings];
		enum event heard = ring_next(ring, event);

		if (heard == EVENT_END) {
			process_close(ring->panel.process);
			*ring = feed->rings[--feed->nr_rings];
		} else if (heard != EVENT_DEADLINE) {
			return heard;
		}
	}
	return EVENT_DEADLINE;
}

enum event feed_next(struct feed *feed, uint64_t deadline_ns, json_t **event)
{
	enum event heard = EVENT_DEADLINE;

	*event = feed->early;
	feed->early = NULL;
	if (*event)
		return EVENT_MESSAGE;

	while (heard == EVENT_DEADLINE && now_ns() < deadline_ns) {
		uint64_t until = deadline_ns;

		search_if_due(feed);
		heard = wait_readable(-1, 0);
		if (heard == EVENT_DEADLINE)
			heard = hear_rings(feed, event);
		if (heard != EVENT_DEADLINE)
			break;
		if (feed->target.pid && !feed->subscribed && !feed->nr_rings)
			return EVENT_END;

		if (feed->nr_rings)
			until = next_look(deadline_ns);
		else if (!feed->target.pid && feed->next_search_ns < until)
			until = feed->next_search_ns;
		heard = feed->subscribed ? hear_module(feed, until, event) :
					   wait_readable(-1, until);
	}
	return heard;
}
