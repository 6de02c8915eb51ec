// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/error.h"
#include "base/vec.h"
#include "libkgc/heap/registry.h"

#include <errno.h>
#include <string.h>

#define FIRST_BUCKETS 256

#define TAG_BITS 5

/* @tags has a bit for each key that has been in the chain, which spares most searches that would fail. */
struct bucket {
	uint32_t first : 32 - TAG_BITS;
	uint32_t tags : TAG_BITS;
};

_Static_assert(KGC_MAX_LINKS < 1U << (32 - TAG_BITS), "a bucket can hold any link's id plus one");
_Static_assert(KGC_MAX_FINALIZERS < 1U << (32 - TAG_BITS), "and any finalizer's");

static const struct {
	const char *name;
	uint32_t entry_size;
	uint32_t max;
} tables[KGC_NR_TABLES] = {
	[KGC_TABLE_ROOTS] = { "root ranges", sizeof(struct lk_entry), KGC_MAX_ROOTS },
	[KGC_TABLE_LINKS] = { "weak links", sizeof(struct lk_entry), KGC_MAX_LINKS },
	[KGC_TABLE_FINALIZERS] = { "finalizers", sizeof(struct lk_finalizer), KGC_MAX_FINALIZERS },
	[KGC_TABLE_OWNERS] = { "code units and metadata groups", sizeof(struct lk_owner),
			       KGC_MAX_OWNERS },
};

struct lk_entry *lk_registry_entry(const struct lk_registry *registry, uint32_t id)
{
	return registry->entries.data + (size_t)id * tables[registry->table].entry_size;
}

static uint32_t id_of(const struct lk_registry *registry, const struct lk_entry *entry)
{
	return ((const void *)entry - registry->entries.data) / tables[registry->table].entry_size;
}

/* Slots are aligned, which leaves the low bits to tell the sorts of link apart. */
static uint64_t key_of(const struct lk_entry *entry)
{
	return entry->op == KGC_LOG_LINK ? entry->b | entry->flags : entry->a;
}

static uint64_t hash_of_page(uint64_t key)
{
	return (key >> KGC_PAGE_SHIFT) * 0x9e3779b97f4a7c15ULL;
}

/* Keys that are used together mostly lie together, so those of one page get neighbouring buckets. */
static struct bucket *bucket_of(const struct lk_registry *registry, uint64_t key)
{
	struct bucket *buckets = registry->buckets.data;
	size_t count = lk_vec_len(&registry->buckets, struct bucket);

	return &buckets[((hash_of_page(key) >> 32) + key / sizeof(void *)) & (count - 1)];
}

static unsigned int tag_of(uint64_t key)
{
	return 1U << ((hash_of_page(key) >> 16 & 0xffff) * TAG_BITS >> 16);
}

static void hash_in(struct lk_registry *registry, struct lk_entry *entry, uint32_t id)
{
	struct bucket *bucket = bucket_of(registry, key_of(entry));

	entry->next = bucket->first;
	*bucket = (struct bucket){ id + 1, bucket->tags | tag_of(key_of(entry)) };
}

/* Returns the entry's id. */
static uint32_t hash_out(struct lk_registry *registry, struct lk_entry *entry)
{
	struct bucket *bucket = bucket_of(registry, key_of(entry));
	uint32_t id = id_of(registry, entry), *link;

	if (bucket->first == id + 1) {
		*bucket = (struct bucket){ entry->next, entry->next ? bucket->tags : 0 };
		return id;
	}
	link = &lk_registry_entry(registry, bucket->first - 1)->next;
	while (*link != id + 1)
		link = &lk_registry_entry(registry, *link - 1)->next;
	*link = entry->next;
	return id;
}

struct lk_entry *lk_registry_find(struct lk_registry *registry, const struct lk_entry *like)
{
	uint64_t key = key_of(like);
	struct lk_entry *entry;
	struct bucket bucket;

	if (!registry->nr_live)
		return NULL;
	bucket = *bucket_of(registry, key);
	if (!(bucket.tags & tag_of(key)))
		return NULL;
	for (uint32_t next = bucket.first; next; next = entry->next) {
		entry = lk_registry_entry(registry, next - 1);
		if (entry->op == like->op && key_of(entry) == key)
			return entry;
	}
	return NULL;
}

void lk_registry_prefetch(const struct lk_registry *registry, const struct kgc_event *event)
{
	__builtin_prefetch(lk_registry_entry(registry, event->id), 1);
	__builtin_prefetch(
		bucket_of(registry, registry->table == KGC_TABLE_LINKS ? event->b : event->a), 1);
}

static bool grow_buckets(struct lk_registry *registry)
{
	size_t bytes = registry->buckets.used * 2 ?: FIRST_BUCKETS * sizeof(struct bucket);

	if (!lk_vec_reserve(&registry->buckets, bytes))
		return false;
	registry->buckets.used = bytes;
	memset(registry->buckets.data, 0, bytes);
	for (uint32_t id = 0; id < registry->nr_ids; id++) {
		struct lk_entry *entry = lk_registry_entry(registry, id);

		if (entry->op)
			hash_in(registry, entry, id);
	}
	return true;
}

/* Every id has room in the list of changes, so that withdrawing an entry cannot fail. */
static int add_free_id(struct lk_registry *registry)
{
	uint32_t id = registry->nr_ids;

	if (id == tables[registry->table].max)
		return lk_fail(-ENOSPC, "a heap can have at most %u %s", id,
			       tables[registry->table].name);
	if (id == lk_vec_len(&registry->buckets, struct bucket) && !grow_buckets(registry))
		return lk_no_memory();
	if (!lk_vec_reserve(&registry->changed, (id + 1UL) * sizeof(id)) ||
	    !lk_vec_extend(&registry->entries, tables[registry->table].entry_size))
		return lk_no_memory();
	registry->free = ++registry->nr_ids;
	return 0;
}

static void note_change(struct lk_registry *registry, struct lk_entry *entry, uint32_t id)
{
	if (!entry->changed)
		entry->changed = lk_vec_push(&registry->changed, id);
}

struct lk_entry *lk_registry_add(struct lk_registry *registry, const struct lk_entry *like)
{
	struct lk_entry *entry;
	uint32_t id;

	if (!registry->free && add_free_id(registry))
		return NULL;
	id = registry->free - 1;
	entry = lk_registry_entry(registry, id);
	registry->free = entry->next;
	registry->nr_live++;

	entry->op = like->op;
	entry->flags = like->flags;
	entry->a = like->a;
	entry->b = like->b;
	hash_in(registry, entry, id);
	note_change(registry, entry, id);
	return entry;
}

void lk_registry_remove(struct lk_registry *registry, struct lk_entry *entry)
{
	uint32_t id = hash_out(registry, entry);

	if (entry->known)
		note_change(registry, entry, id);
	entry->op = KGC_LOG_NOP;
	entry->next = registry->free;
	registry->free = id + 1;
	registry->nr_live--;
}

void lk_registry_forget(struct lk_registry *registry, struct lk_entry *entry)
{
	entry->known = false;
	lk_registry_remove(registry, entry);
}

void lk_registry_move(struct lk_registry *registry, struct lk_entry *entry, uint64_t a, uint64_t b)
{
	uint32_t id = hash_out(registry, entry);

	entry->a = a;
	entry->b = b;
	hash_in(registry, entry, id);
}

void lk_registry_touch(struct lk_registry *registry, struct lk_entry *entry)
{
	note_change(registry, entry, id_of(registry, entry));
}

static struct kgc_log_record record_of(const struct lk_registry *registry, uint32_t id)
{
	const struct lk_entry *entry = lk_registry_entry(registry, id);

	return (struct kgc_log_record){
		.op = entry->op,
		.flags = entry->flags,
		.id = id,
		.a = entry->a,
		.b = entry->b,
		.c = registry->table == KGC_TABLE_OWNERS ? ((const struct lk_owner *)entry)->c : 0,
	};
}

/* If they are many, both this table and the collector's are better gone through in order. */
static void sort_changes(struct lk_registry *registry)
{
	uint32_t *changed = registry->changed.data;

	if (lk_vec_len(&registry->changed, uint32_t) < registry->nr_ids / 8)
		return;
	for (uint32_t id = 0; id < registry->nr_ids; id++) {
		*changed = id;
		changed += lk_registry_entry(registry, id)->changed;
	}
}

bool lk_registry_flush(struct lk_registry *registry, struct lk_vec *log)
{
	struct kgc_log_record removal = { .op = KGC_LOG_REMOVE, .flags = registry->table };
	size_t nr_changed = lk_vec_len(&registry->changed, uint32_t);
	uint32_t *id;

	if (!lk_vec_reserve(log, log->used + 2 * nr_changed * sizeof(removal)))
		return false;

	sort_changes(registry);
	/* Removals go first: a new code unit may lie where an old one did. A link needs none. */
	lk_vec_for_each(id, &registry->changed) {
		const struct lk_entry *entry = lk_registry_entry(registry, *id);

		removal.id = *id;
		if (entry->known && entry->op != KGC_LOG_LINK)
			lk_vec_push(log, removal);
	}
	lk_vec_for_each(id, &registry->changed) {
		struct lk_entry *entry = lk_registry_entry(registry, *id);

		entry->changed = false;
		entry->known = entry->op && lk_vec_push(log, record_of(registry, *id));
	}
	lk_vec_consume(&registry->changed, registry->changed.used);
	return true;
}

void lk_registry_free(struct lk_registry *registry)
{
	lk_vec_free(&registry->entries);
	lk_vec_free(&registry->buckets);
	lk_vec_free(&registry->changed);
}
