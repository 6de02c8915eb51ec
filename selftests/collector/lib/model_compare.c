// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Holds the heap against the tracer's verdicts, and then brings the model up to date. */
#include "model.h"

static void digest(struct model *model, uint64_t event)
{
	uint64_t state = model->result->digest ^ event ^ (uint64_t)model->round << 48;

	model->result->digest = next_random(&state);
}

static int note_object(const struct kgc_walk_record *record, void *data)
{
	struct model *model = data;
	struct node *node = model_node_of(model, (void *)record->object);

	MODEL_REQUIRE(model, node, !node->found, "exists twice");
	node->found = (uint64_t *)record->object;
	node->found_age = record->state & KGC_STATE_OLD ? 2 : !!(record->state & KGC_STATE_AGED);
	return 0;
}

static void take_census(struct model *model)
{
	struct rig *rig = &model->rig;
	void *ref;

	while ((ref = kgc_ref_take(rig->heap))) {
		struct node *node = model_node_of(model, ref);

		MODEL_REQUIRE(model, node, !node->taken && !node->enqueued, "was enqueued twice");
		node->taken = true;
	}
	kgc_run_finalizers(rig->thread, SIZE_MAX);
	model->swept = rig_status(rig, cycle) != KGC_CYCLE_SWEEPING;
	CHECK(!kgc_heap_walk(rig->thread, KGC_WALK_ALL, NULL, note_object, model));
}

/* Whether something that ends with @target's life may have ended, or may not have. */
static bool is_allowed(const struct model *model, enum strictness strictness, uint32_t target,
		       bool expected, bool happened)
{
	if (strictness == EXACT)
		return happened == expected;
	return strictness == INTACT || !happened || model->nodes[target].reach != REACHED;
}

static void compare_fate(struct model *model, struct node *node, enum strictness strictness)
{
	if (strictness == EXACT ? node->reach : strictness == SAFE && node->reach == REACHED)
		MODEL_REQUIRE(model, node, node->found, "was freed alive");
	if (strictness == EXACT && !node->reach)
		MODEL_REQUIRE(model, node, !node->found, "is garbage, and was kept");
	MODEL_REQUIRE(model, node,
		      is_allowed(model, strictness, node - model->nodes, node->due,
				 node->finalized),
		      node->finalized ? "was finalized early" : "was not finalized");
}

static void compare_place(struct model *model, struct node *node, unsigned int agings)
{
	unsigned int age = node->age + agings < 2 ? node->age + agings : 2;

	if (!model->config.unattended)
		MODEL_REQUIRE(model, node, node->found_age == age, "has the wrong age");
	if (node->found != node->address) {
		MODEL_REQUIRE(model, node, model->config.moving && node->size <= KGC_MAX_SMALL,
			      "has moved");
		model->result->moves++;
		model->result->ambiguous_moves += node->shape >= SHAPE_CONSERVATIVE;
	}
	MODEL_REQUIRE(model, node, node->found[DECOY_WORD] == node->decoy, "has a changed integer");
	node->address = node->found;
	node->age = node->found_age;
}

static void compare_reference(struct model *model, struct node *node, enum strictness strictness)
{
	MODEL_REQUIRE(model, node,
		      is_allowed(model, strictness, node->edges[EDGE_REFERENT].node,
				 model_should_clear(model, node, EDGE_REFERENT), node->taken),
		      node->taken ? "was enqueued early" : "was not enqueued");
	if (!node->taken)
		return;
	node->enqueued = true;
	model->result->enqueued[node->shape]++;
	digest(model, node->stamp * NR_EDGES + EDGE_REFERENT);
	if (node->shape == SHAPE_FINAL)
		return;
	MODEL_REQUIRE(model, node, !node->found[KGC_REF_REFERENT], "kept its referent");
	if (node->shape == SHAPE_EPHEMERON)
		MODEL_REQUIRE(model, node, !node->found[KGC_REF_EXTRA], "kept its value");
	node->edges[EDGE_REFERENT].node = 0;
	node->edges[EDGE_VALUE].node = 0;
}

static void compare_weak_slot(struct model *model, struct node *node, unsigned int edge,
			      enum strictness strictness)
{
	uint32_t target = node->edges[edge].node;
	bool cleared = target && !node_load(node, node->found, edge);

	MODEL_REQUIRE(model, node,
		      is_allowed(model, strictness, target, model_should_clear(model, node, edge),
				 cleared),
		      cleared ? "lost a weak pointer to a live object" :
				"kept one to a dead object");
	if (!cleared)
		return;
	node->edges[edge].node = 0;
	model->result->links_cleared += edge == EDGE_LINK;
	model->result->table_slots_cleared += edge != EDGE_LINK;
	digest(model, node->stamp * NR_EDGES + edge);
}

static void compare_handles(struct model *model, struct mutator *mutator,
			    enum strictness strictness)
{
	for (unsigned int i = 0; i < MODEL_HANDLES; i++) {
		uint32_t target = mutator->handle_nodes[i];
		bool cleared = target && !*mutator->handles[i];

		MODEL_REQUIRE(model, &model->nodes[target],
			      is_allowed(model, strictness, target,
					 model_target_is_dead(model, target, !(i % 2)), cleared),
			      cleared ? "lost its weak handle" : "kept its weak handle");
		if (cleared) {
			mutator->handle_nodes[i] = 0;
			model->result->handles_cleared++;
		}
	}
}

/* Whatever the program can still get at exists, and each pointer on the way leads to it. */
static void check_usable(struct model *model, const char *pointer, struct edge edge)
{
	struct node *node = &model->nodes[edge.node];

	if (!edge.node)
		return;
	MODEL_REQUIRE(model, node, node->found, "was freed, and a pointer to it remains");
	MODEL_REQUIRE(model, node, pointer == (char *)node->found + edge.offset,
		      "is not where a pointer to it leads");
	if (node->usable)
		return;
	node->usable = true;
	if (node->hash)
		MODEL_REQUIRE(model, node,
			      kgc_identity_hash(model->rig.heap, node->found) == node->hash,
			      "has a new identity hash");
	for (unsigned int i = 0; i < NR_EDGES; i++)
		if (node->edges[i].node)
			check_usable(model, node_load(node, node->found, i), node->edges[i]);
}

static void check_node_usable(struct model *model, uint32_t id)
{
	check_usable(model, (char *)model->nodes[id].found, (struct edge){ .node = id });
}

static void check_pointers(struct model *model)
{
	struct node *node;

	for (unsigned int thread = 0; thread < MODEL_THREADS; thread++) {
		struct mutator *mutator = &model->mutators[thread];

		for (unsigned int i = 0; i < MODEL_ROOTS; i++)
			check_usable(model, mutator->roots[i], mutator->root_edges[i]);
		for (unsigned int i = 0; i < MODEL_HANDLES; i++)
			if (mutator->handle_nodes[i])
				check_usable(model, *mutator->handles[i],
					     (struct edge){ .node = mutator->handle_nodes[i] });
	}
	for_each_node(node, model) {
		if (node->taken || node->finalizer_data)
			check_node_usable(model, node - model->nodes);
		check_node_usable(model, node->finalizer_data);
	}
}

static void resurrect(struct model *model, struct node *node)
{
	struct mutator *mutator = &model->mutators[(node - model->nodes) / MODEL_THREAD_NODES];
	unsigned int root = next_random(&model->random) % MODEL_ROOTS;

	mutator->roots[root] = node->found;
	mutator->root_edges[root] = (struct edge){ .node = node - model->nodes };
}

static void conclude(struct model *model, struct node *node)
{
	if (!node->found) {
		digest(model, node->stamp);
		model->result->deaths++;
		*node = (struct node){ 0 };
		return;
	}
	model->result->survivals++;
	if (node->finalized) {
		digest(model, ~node->stamp);
		model->result->finalized++;
		node->finalizer_data = 0;
	}
	if ((node->finalized || node->taken) && !model->over && !(next_random(&model->random) % 16))
		resurrect(model, node);
	/* Ordered finalizers in a cycle never run, and would in time use up the nodes. */
	if (node->finalizer_data && node->reach != REACHED &&
	    (model->over || !(next_random(&model->random) % 8))) {
		CHECK(!kgc_set_finalizer(model->rig.heap, node->found, NULL, NULL));
		node->finalizer_data = 0;
	}
	node->found = NULL;
	node->taken = false;
	node->finalized = false;
	node->usable = false;
}

/* @agings: the young pauses since the last call. */
void model_compare(struct model *model, enum strictness strictness, unsigned int agings)
{
	struct node *node;

	take_census(model);
	for_each_node(node, model) {
		compare_fate(model, node, strictness);
		if (!node->found)
			continue;
		compare_place(model, node, agings);
		if (shape_is_reference(node->shape))
			compare_reference(model, node, strictness);
		for (unsigned int i = 0; node->shape == SHAPE_TABLE && i < node->nr_fields; i++)
			compare_weak_slot(model, node, i, strictness);
		compare_weak_slot(model, node, EDGE_LINK, strictness);
	}
	for (unsigned int thread = 0; thread < MODEL_THREADS; thread++)
		compare_handles(model, &model->mutators[thread], strictness);
	check_pointers(model);
	for_each_node(node, model)
		conclude(model, node);
	model->result->exact_checks += strictness == EXACT;
}
