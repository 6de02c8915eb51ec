// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * What the threads do. They find objects as a program would, by following pointers from their
 * roots, and hold no pointer across an allocation.
 */
#include "model.h"

/* An object in hand, or none. */
struct held {
	struct node *node;
	uint64_t *object;
};

/* A field of one of the thread's own objects, or one of its roots if there is no holder. */
struct place {
	struct held holder;
	unsigned int index;
};

static unsigned int roll(struct mutator *mutator, unsigned int sides)
{
	return next_random(&mutator->random) % sides;
}

static uint32_t id_of(const struct mutator *mutator, struct held held)
{
	return held.node ? held.node - mutator->model->nodes : 0;
}

static bool is_own(const struct mutator *mutator, struct held held)
{
	return held.node && id_of(mutator, held) / MODEL_THREAD_NODES == mutator->index;
}

static struct held hold(struct mutator *mutator, char *pointer, struct edge edge)
{
	struct model *model = mutator->model;
	struct held held = { 0 };

	if (!pointer)
		return held;
	held.node = &model->nodes[edge.node];
	held.object = (uint64_t *)(pointer - edge.offset);
	MODEL_REQUIRE(model, held.node, model_node_of(model, held.object) == held.node,
		      "is not where a pointer to it leads");
	return held;
}

static struct held follow(struct mutator *mutator, struct held from, unsigned int edge)
{
	if (!from.node->edges[edge].node)
		return (struct held){ 0 };
	return hold(mutator, node_load(from.node, from.object, edge), from.node->edges[edge]);
}

static struct held read_place(struct mutator *mutator, struct place place)
{
	if (place.holder.node)
		return follow(mutator, place.holder, place.index);
	return hold(mutator, mutator->roots[place.index], mutator->root_edges[place.index]);
}

static void write_place(struct mutator *mutator, struct place place, struct held target)
{
	struct edge edge = { .node = id_of(mutator, target) };
	char *pointer;

	if (target.node && !roll(mutator, 4))
		edge.offset = roll(mutator, target.node->size / 8) * 8;
	pointer = target.node ? (char *)target.object + edge.offset : NULL;
	if (place.holder.node) {
		node_store(place.holder.node, place.holder.object, place.index, pointer);
		place.holder.node->edges[place.index] = edge;
	} else {
		__atomic_store_n(&mutator->roots[place.index], pointer, __ATOMIC_RELAXED);
		mutator->root_edges[place.index] = edge;
	}
}

/* Goes down from a root until it meets an empty place or has gone @depth steps. */
static struct place find_place(struct mutator *mutator, unsigned int depth)
{
	struct place place = { .index = roll(mutator, MODEL_ROOTS) };

	while (depth--) {
		struct held next = read_place(mutator, place);

		if (!is_own(mutator, next) || !next.node->nr_fields)
			break;
		place.holder = next;
		place.index = roll(mutator, next.node->nr_fields);
	}
	return place;
}

/* A place to store into; mostly an empty one, so that the graph grows. */
static struct place find_room(struct mutator *mutator)
{
	struct place place = find_place(mutator, 16);

	for (int tries = 3; tries && read_place(mutator, place).node; tries--)
		place = find_place(mutator, 16);
	return place;
}

/* Any object that the thread can get at, through weak pointers too. */
static struct held find_object(struct mutator *mutator)
{
	unsigned int handle = roll(mutator, 16 * MODEL_HANDLES);
	struct held held = read_place(mutator, find_place(mutator, 0));

	if (handle < MODEL_HANDLES && mutator->handles[handle])
		held = hold(mutator, *mutator->handles[handle],
			    (struct edge){ .node = mutator->handle_nodes[handle] });
	for (unsigned int steps = roll(mutator, 32); steps && is_own(mutator, held); steps--) {
		unsigned int edge = roll(mutator, NR_EDGES);
		struct held next;

		if (edge == EDGE_REFERENT && held.node->shape == SHAPE_PHANTOM)
			continue;
		next = follow(mutator, held, edge);
		if (next.node)
			held = next;
	}
	return held;
}

static struct node *unused_node(struct mutator *mutator)
{
	struct node *nodes = &mutator->model->nodes[mutator->index * MODEL_THREAD_NODES];

	while (++mutator->next_node < MODEL_THREAD_NODES)
		if (!nodes[mutator->next_node].stamp)
			return &nodes[mutator->next_node];
	return NULL;
}

static uint64_t *allocate_reference(struct mutator *mutator, struct node *node,
				    struct held referent)
{
	struct held value = { 0 };

	if (node->shape == SHAPE_EPHEMERON)
		value = find_object(mutator);
	node->edges[EDGE_REFERENT].node = id_of(mutator, referent);
	node->edges[EDGE_VALUE].node = id_of(mutator, value);
	return kgc_ref_new(mutator->thread, mutator->model->kinds[node->shape], referent.object,
			   value.object);
}

static struct held allocate(struct mutator *mutator, enum shape shape)
{
	struct held new = { .node = unused_node(mutator) }, referent = find_object(mutator);
	struct model *model = mutator->model;

	if (!new.node || (shape_is_reference(shape) && !referent.node))
		return (struct held){ 0 };
	*new.node = (struct node){ .shape = shape };
	node_choose_size(new.node, &mutator->random);
	if (shape_is_reference(shape))
		new.object = allocate_reference(mutator, new.node, referent);
	else
		new.object = kgc_alloc(mutator->thread, model->kinds[shape], new.node->size);
	CHECK_THAT(new.object, "seed %lu: %s", model->config.seed, kgc_error());

	for (size_t i = STAMP_WORD; i < new.node->size / sizeof(uint64_t); i++)
		MODEL_REQUIRE(model, new.node, !new.object[i], "was not zeroed");
	new.node->stamp = MODEL_NODES * ++mutator->births + id_of(mutator, new);
	new.node->address = new.object;
	new.object[STAMP_WORD] = new.node->stamp;
	if (shape_is_precise(shape) && !model->config.strict) {
		new.node->decoy = (uintptr_t)find_object(mutator).object;
		new.object[DECOY_WORD] = new.node->decoy;
	}
	return new;
}

/* The new object takes over what it replaces, which makes the graph deep. */
static void insert(struct mutator *mutator)
{
	struct held new = allocate(mutator, roll(mutator, NR_SHAPES));
	struct place place = find_place(mutator, roll(mutator, 16));

	/* Out of nodes: make garbage instead. */
	if (!new.node) {
		write_place(mutator, place, (struct held){ 0 });
		return;
	}
	if (new.node->nr_fields &&new.node->shape != SHAPE_TABLE)
		write_place(mutator, (struct place){ .holder = new }, read_place(mutator, place));
	else
		place = find_room(mutator);
	write_place(mutator, place, new);
}

static void copy(struct mutator *mutator)
{
	struct held target = find_object(mutator);

	write_place(mutator, find_room(mutator), target);
}

/* What defeats a marker without a barrier: the only pointer goes to where it has already been. */
static void move(struct mutator *mutator)
{
	struct place from = find_place(mutator, 1 + roll(mutator, 8));
	struct place to = find_room(mutator);

	write_place(mutator, to, read_place(mutator, from));
	write_place(mutator, from, (struct held){ 0 });
}

static void drop(struct mutator *mutator)
{
	write_place(mutator, find_place(mutator, roll(mutator, 6)), (struct held){ 0 });
}

static void relink(struct mutator *mutator)
{
	struct held holder = find_object(mutator), target = find_object(mutator);
	struct kgc_heap *heap = mutator->model->rig.heap;
	void **slot;

	if (!is_own(mutator, holder) || !shape_is_precise(holder.node->shape) || !target.node)
		return;
	slot = (void **)node_slot(holder.node, holder.object, EDGE_LINK);
	kgc_unlink(heap, slot, holder.node->link_flags);
	holder.node->link_flags = roll(mutator, 2) ? KGC_LINK_LONG : 0;
	holder.node->edges[EDGE_LINK].node = id_of(mutator, target);
	*slot = target.object;
	CHECK(!kgc_link(heap, slot, target.object, holder.node->link_flags));
}

static void replace_handle(struct mutator *mutator)
{
	struct kgc_heap *heap = mutator->model->rig.heap;
	unsigned int i = roll(mutator, MODEL_HANDLES);
	struct held target = find_object(mutator);

	if (!target.node)
		return;
	if (mutator->handles[i])
		kgc_weak_handle_free(heap, mutator->handles[i]);
	mutator->handles[i] = kgc_weak_handle_new(heap, target.object, i % 2 ? KGC_LINK_LONG : 0);
	CHECK(mutator->handles[i]);
	mutator->handle_nodes[i] = id_of(mutator, target);
}

/* The data is a leaf that holds the model's address. */
static void finalize(void *object, void *data)
{
	struct model *model = *(struct model **)data;
	struct node *node = model_node_of(model, object);

	MODEL_REQUIRE(model, node, !node->finalized, "was finalized twice");
	MODEL_REQUIRE(model, node,
		      model_node_of(model, data) == &model->nodes[node->finalizer_data],
		      "was finalized with the wrong data");
	node->finalized = true;
}

static void add_finalizer(struct mutator *mutator)
{
	struct held data = allocate(mutator, SHAPE_LEAF), held = find_object(mutator);
	struct kgc_finalizer finalizer = { .fn = finalize, .data = data.object };

	if (!data.node || !is_own(mutator, held) || held.node->finalizer_data)
		return;
	*(struct model **)data.object = mutator->model;
	finalizer.order = roll(mutator, 3) ? KGC_FINALIZE_UNORDERED : KGC_FINALIZE_ORDERED;
	held.node->finalizer_data = id_of(mutator, data);
	held.node->order = finalizer.order;
	CHECK(!kgc_set_finalizer(mutator->model->rig.heap, held.object, &finalizer, NULL));
}

static void take_hash(struct mutator *mutator)
{
	struct held held = find_object(mutator);

	if (is_own(mutator, held) && !held.node->hash)
		held.node->hash = kgc_identity_hash(mutator->model->rig.heap, held.object);
}

void mutator_step(struct mutator *mutator)
{
	static const struct {
		void (*act)(struct mutator *mutator);
		unsigned int percent;
	} actions[] = {
		{ insert, 40 }, { move, 30 },	      { copy, 9 },	     { drop, 8 },
		{ relink, 5 },	{ add_finalizer, 3 }, { replace_handle, 3 }, { take_hash, 2 },
	};
	unsigned int dice = roll(mutator, 100), i = 0;

	while (dice >= actions[i].percent)
		dice -= actions[i++].percent;
	actions[i].act(mutator);
}
