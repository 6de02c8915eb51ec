// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The stops that programs remember in their panels, whichever back end they are on. */

#include <shared/nests.h>
#include <string.h>
#include <time.h>

#include "kgcctl/reach/reach.h"

/* @events gets the stops that ended at @since_ns or later, on CLOCK_REALTIME. */
struct recall {
	uint64_t since_ns;
	json_t *events;
};

static json_t *memo_event(const json_t *identity, const struct lk_memo *memo)
{
	struct kgc_nest stop = kgc_stop_nest(&memo->stop);
	json_t *event = json_deep_copy(identity);

	json_object_set_new(event, "time_ns", json_u64(memo->time_ns));
	decode_values(event, stop.type, stop.values, stop.count);
	if (!memo->paused)
		return event;
	decode_error(event, memo->error);
	decode_values(event, KGC_A_PAUSE, memo->pause, KGC_NR_PAUSE_FIELDS);
	for (int i = 0; i < LK_PAST_PHASES && memo->phases[i][KGC_F_PHASE_WORKERS]; i++)
		decode_values(event, KGC_A_PHASE, memo->phases[i], KGC_NR_PHASE_FIELDS);
	return event;
}

static bool came_before(const union lk_past *past, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (past->all[i].serial == past->all[index].serial)
			return true;
	return false;
}

static void recall_panel(struct panel *panel, void *data)
{
	union lk_past *copies = xcalloc(2, sizeof(*copies));
	json_t *identity = panel_identity(panel);
	const struct recall *recall = data;
	bool read = true;

	for (int i = 0; i < 2; i++)
		read &= process_read(panel->process, panel_address(panel, past), &copies[i],
				     sizeof(*copies));
	for (size_t i = 0; read && i < ARRAY_SIZE(copies->all); i++) {
		struct lk_memo *memo = &copies->all[i];

		if (memcmp(memo, &copies[1].all[i], sizeof(*memo)) != 0 ||
		    memo->stop.start_ns < panel->head.history.born_ns)
			memo->serial = 0;
		if (memo->serial && memo->time_ns >= recall->since_ns && !came_before(copies, i))
			json_array_append_new(recall->events, memo_event(identity, memo));
	}
	json_decref(identity);
	free(copies);
}

json_t *fetch_past(struct target target, uint64_t ago_ns)
{
	struct recall recall = { .events = json_array() };
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	recall.since_ns = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
	recall.since_ns -= ago_ns < recall.since_ns ? ago_ns : recall.since_ns;
	if (target.pid)
		recall_panel(heap_panel(heap_open(target)), &recall);
	else
		panel_for_each(recall_panel, &recall);
	sort_descending(recall.events, NULL, "time_ns");
	return recall.events;
}
