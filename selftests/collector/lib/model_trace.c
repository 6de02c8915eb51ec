// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The reference tracer: what a pause should decide, with no regard for speed. */
#include "model.h"

struct tracer {
	struct model *model;
	enum reach reach;
	bool clear_soft;
};

static bool is_strong(const struct tracer *tracer, const struct node *node, unsigned int edge)
{
	if (edge < MAX_FIELDS)
		return node->shape != SHAPE_TABLE;
	if (edge != EDGE_REFERENT)
		return false;
	if (node->shape == SHAPE_FINAL)
		return node->enqueued;
	return node->shape == SHAPE_SOFT && !tracer->clear_soft;
}

static bool reach(const struct tracer *tracer, uint32_t id);

static void reach_children(const struct tracer *tracer, const struct node *node)
{
	for (unsigned int edge = 0; edge < NR_EDGES; edge++)
		if (is_strong(tracer, node, edge))
			reach(tracer, node->edges[edge].node);
}

/* Returns whether that was news. */
static bool reach(const struct tracer *tracer, uint32_t id)
{
	struct node *node = &tracer->model->nodes[id];

	if (!id || node->reach)
		return false;
	node->reach = tracer->reach;
	reach_children(tracer, node);
	return true;
}

static void settle_ephemerons(const struct tracer *tracer)
{
	struct model *model = tracer->model;
	struct node *node;
	bool again;

	do {
		again = false;
		for_each_node(node, model)
			if (node->shape == SHAPE_EPHEMERON && node->reach &&
			    model->nodes[node->edges[EDGE_REFERENT].node].reach)
				again |= reach(tracer, node->edges[EDGE_VALUE].node);
	} while (again);
}

static void reach_from_roots(const struct tracer *tracer, bool young)
{
	struct model *model = tracer->model;
	struct node *node;

	for (unsigned int thread = 0; thread < MODEL_THREADS; thread++)
		for (unsigned int i = 0; i < MODEL_ROOTS; i++)
			reach(tracer, model->mutators[thread].root_edges[i].node);
	for_each_node(node, model) {
		reach(tracer, node->finalizer_data);
		if (young && node->age == 2)
			reach(tracer, node - model->nodes);
	}
	settle_ephemerons(tracer);
}

static bool judge_final_references(struct model *model)
{
	struct node *node;
	bool any = false;

	for_each_node(node, model) {
		if (node->shape == SHAPE_FINAL && node->reach &&
		    model_target_is_dead(model, node->edges[EDGE_REFERENT].node, false)) {
			node->final_due = true;
			any = true;
		}
	}
	return any;
}

static void find_due_finalizers(const struct tracer *tracer)
{
	struct model *model = tracer->model;
	struct node *node;

	for_each_node(node, model) {
		if (!node->finalizer_data || node->reach == REACHED ||
		    node->order != KGC_FINALIZE_ORDERED)
			continue;
		/* An object's own soft pointer does not order finalizers. */
		for (unsigned int edge = 0; edge < NR_EDGES; edge++)
			if (is_strong(tracer, node, edge) && (edge < MAX_FIELDS || node->enqueued))
				reach(tracer, node->edges[edge].node);
	}
	settle_ephemerons(tracer);
	for_each_node(node, model)
		node->due = node->finalizer_data && !node->reach;
}

/* What is kept can hold more final references, and so on. */
static void keep_for_finalization(const struct tracer *tracer)
{
	struct model *model = tracer->model;
	struct node *node;

	do {
		for_each_node(node, model) {
			if (node->due)
				reach(tracer, node - model->nodes);
			if (node->final_due)
				reach(tracer, node->edges[EDGE_REFERENT].node);
		}
		settle_ephemerons(tracer);
	} while (judge_final_references(model));
}

void model_trace(struct model *model, bool young, bool clear_soft)
{
	struct tracer tracer = { .model = model, .reach = REACHED, .clear_soft = clear_soft };
	struct node *node;

	for_each_node(node, model) {
		node->reach = UNREACHED;
		node->final_due = false;
	}
	reach_from_roots(&tracer, young);
	tracer.reach = REACHED_LATE;
	judge_final_references(model);
	find_due_finalizers(&tracer);
	keep_for_finalization(&tracer);
}

/* @early: as things stood before anything was kept for finalization. */
bool model_target_is_dead(const struct model *model, uint32_t target, bool early)
{
	return target && model->nodes[target].reach < (early ? REACHED : REACHED_LATE);
}

/* For a final reference's referent, which stays, this says whether it is enqueued. */
bool model_should_clear(const struct model *model, const struct node *node, unsigned int edge)
{
	bool early = node->shape <= SHAPE_WEAK && node->reach == REACHED;

	if (edge == EDGE_LINK)
		return model_target_is_dead(model, node->edges[edge].node, !node->link_flags);
	if (edge < MAX_FIELDS)
		return node->shape == SHAPE_TABLE &&
		       model_target_is_dead(model, node->edges[edge].node, false);
	if (node->shape == SHAPE_FINAL)
		return node->final_due;
	return !node->enqueued &&
	       model_target_is_dead(model, node->edges[EDGE_REFERENT].node, early);
}
