// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Lays out what the netlink family sends. */

#include <shared/nests.h>

#include "netlink/netlink.h"

static size_t nest_size(unsigned int count)
{
	return nla_total_size(count * nla_total_size(sizeof(u64)));
}

static int put_nest(struct sk_buff *skb, int type, const u64 *values, unsigned int count)
{
	struct nlattr *nest = nla_nest_start(skb, type);

	if (!nest)
		return -EMSGSIZE;
	for (unsigned int i = 0; i < count; i++) {
		/* Some of these lie in the status page, which changes under us. */
		u64 value = READ_ONCE(values[i]);

		if (nla_put(skb, KGC_NEST_TYPE(i), sizeof(value), &value)) {
			nla_nest_cancel(skb, nest);
			return -EMSGSIZE;
		}
	}
	nla_nest_end(skb, nest);
	return 0;
}

void *kgc_dump_header(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &kgc_family,
			   NLM_F_MULTI, cmd);
}

int kgc_put_identity(struct sk_buff *skb, const struct kgc_identity *who)
{
	if (nla_put_u32(skb, KGC_A_ID, who->id) || nla_put_u32(skb, KGC_A_PID, who->pid) ||
	    nla_put_u32(skb, KGC_A_UID, who->uid) || nla_put_string(skb, KGC_A_COMM, who->comm))
		return -EMSGSIZE;
	return 0;
}

int kgc_put_heap(struct sk_buff *skb, struct kgc_os *os, const struct kgc_identity *who)
{
	struct kgc_figures figures;

	kgc_watch_figures(os, &figures);
	if (kgc_put_identity(skb, who) ||
	    put_nest(skb, KGC_A_STATS, figures.stats, ARRAY_SIZE(figures.stats)) ||
	    put_nest(skb, KGC_A_PAUSES, figures.kinds, ARRAY_SIZE(figures.kinds)) ||
	    put_nest(skb, KGC_A_CAUSES, figures.causes, ARRAY_SIZE(figures.causes)) ||
	    put_nest(skb, KGC_A_OPTIONS, os->status->options, KGC_NR_OPTION_FIELDS))
		return -EMSGSIZE;
	return 0;
}

int kgc_put_row(struct sk_buff *skb, const struct kgc_census_row *row)
{
	bool small = row->size_class <= KGC_CLASS_MAX_SMALL;
	const u64 values[KGC_NR_ROW_FIELDS] = {
		[KGC_F_ROW_KIND] = row->kind,
		[KGC_F_ROW_SCAN] = row->scan,
		[KGC_F_ROW_SIZE] = small ? KGC_CLASS_SIZE(row->size_class) : 0,
		[KGC_F_ROW_OBJECTS] = row->objects,
		[KGC_F_ROW_BYTES] = row->bytes,
		[KGC_F_ROW_OLD_OBJECTS] = row->old_objects,
	};

	return put_nest(skb, KGC_A_ROW, values, ARRAY_SIZE(values));
}

static int put_made(struct sk_buff *skb, struct kgc_nest nest)
{
	return put_nest(skb, nest.type, nest.values, nest.count);
}

static int put_report(struct sk_buff *skb, const struct kgc_report *report)
{
	int err = put_made(skb, kgc_pause_nest(report));

	if (!err && report->failure.check)
		err = put_made(skb, kgc_failure_nest(&report->failure));
	for (unsigned int i = 0; !err && i < KGC_NR_PHASES; i++)
		if (report->phases[i].workers)
			err = put_made(skb, kgc_phase_nest(report, i));
	return err;
}

static int put_spans(struct sk_buff *skb, unsigned int worker, const struct kgc_timing *timings)
{
	for (unsigned int i = 0; i < KGC_NR_PHASES; i++) {
		const u64 values[KGC_NR_SPAN_FIELDS] = {
			[KGC_F_SPAN_PHASE] = i,
			[KGC_F_SPAN_WORKER] = worker,
			[KGC_F_SPAN_START_NS] = timings[i].start_ns,
			[KGC_F_SPAN_NS] = timings[i].ns,
			[KGC_F_SPAN_WORK] = timings[i].work,
		};

		if (timings[i].start_ns && put_nest(skb, KGC_A_SPAN, values, ARRAY_SIZE(values)))
			return -EMSGSIZE;
	}
	return 0;
}

/* A socket's buffer is charged for all that was allocated, so a loose bound would lose events. */
static size_t outcome_size(const struct kgc_outcome *outcome, unsigned int nr_timelines)
{
	size_t size = 4 * nla_total_size(sizeof(u32)) + nla_total_size(TASK_COMM_LEN);

	if (outcome->stop)
		size += nest_size(KGC_NR_STOP_FIELDS);
	if (!outcome->report)
		return size;

	size += nest_size(KGC_NR_PAUSE_FIELDS) + nest_size(KGC_NR_FAILURE_FIELDS);
	for (unsigned int i = 0; i < KGC_NR_PHASES; i++) {
		if (outcome->report->phases[i].workers)
			size += nest_size(KGC_NR_PHASE_FIELDS);
		for (unsigned int worker = 0; worker < nr_timelines; worker++)
			if (outcome->timings[worker][i].start_ns)
				size += nest_size(KGC_NR_SPAN_FIELDS);
	}
	return size;
}

static int put_outcome(struct sk_buff *skb, const struct kgc_outcome *outcome,
		       unsigned int nr_timelines)
{
	const struct kgc_report *report = outcome->report;

	if (outcome->error && nla_put_u32(skb, KGC_A_ERROR, -outcome->error))
		return -EMSGSIZE;
	if (outcome->stop && put_made(skb, kgc_stop_nest(outcome->stop)))
		return -EMSGSIZE;
	if (!report)
		return 0;

	if (put_report(skb, report))
		return -EMSGSIZE;
	for (unsigned int worker = 0; worker < nr_timelines; worker++)
		if (put_spans(skb, worker, outcome->timings[worker]))
			return -EMSGSIZE;
	return 0;
}

/* A program is stopped while these are made, so losing one is better than a long reclaim. */
struct sk_buff *kgc_outcome_message(u8 cmd, const struct kgc_identity *who,
				    const struct kgc_outcome *outcome, bool timeline)
{
	unsigned int nr_timelines = timeline ? outcome->nr_workers : 0;
	struct sk_buff *skb;
	void *header;

	skb = genlmsg_new(outcome_size(outcome, nr_timelines),
			  GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);
	if (!skb)
		return NULL;

	header = genlmsg_put(skb, 0, 0, &kgc_family, 0, cmd);
	if (!header || kgc_put_identity(skb, who) || put_outcome(skb, outcome, nr_timelines)) {
		nlmsg_free(skb);
		return NULL;
	}
	genlmsg_end(skb, header);
	return skb;
}
