/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The library's copy of one of the collector's tables. Changes stay here until the next pause,
 * which is told only their net effect. The heap's lock protects it.
 */
#ifndef LIBKGC_HEAP_REGISTRY_H
#define LIBKGC_HEAP_REGISTRY_H

#include "base/vec.h"

#include <kgc.h>

/* @op, @flags, @a and @b are those of its log record. @op is KGC_LOG_NOP while it is free. */
struct lk_entry {
	uint64_t a;
	uint64_t b;
	uint32_t next;
	uint16_t flags;
	uint8_t op;
	bool changed : 1; /* it is in lk_registry.changed */
	bool known : 1; /* the collector has an entry under its id */
};

struct lk_finalizer {
	struct lk_entry entry;
	kgc_finalize_fn *fn;
};

struct lk_owner {
	struct lk_entry entry;
	uint64_t c;
	kgc_unload_fn *unload;
	void *data;
};

/* @free, the buckets and lk_entry.next hold an id plus one, or 0. */
struct lk_registry {
	enum kgc_table_id table;
	uint32_t nr_ids;
	uint32_t nr_live;
	uint32_t free;
	struct lk_vec entries;
	struct lk_vec buckets;
	struct lk_vec changed;
};

/* Finds the entry with the same op and key: a link's slot and length, or else the first address. */
struct lk_entry *lk_registry_find(struct lk_registry *registry, const struct lk_entry *like);
/* Returns the new entry, or NULL with errno set. Other entries may move in memory. */
struct lk_entry *lk_registry_add(struct lk_registry *registry, const struct lk_entry *like);
void lk_registry_remove(struct lk_registry *registry, struct lk_entry *entry);
/* Gives the entry new addresses. */
void lk_registry_move(struct lk_registry *registry, struct lk_entry *entry, uint64_t a, uint64_t b);
/* Has the next pause register the entry afresh. */
void lk_registry_touch(struct lk_registry *registry, struct lk_entry *entry);
/* Removes an entry that the collector no longer has. */
void lk_registry_forget(struct lk_registry *registry, struct lk_entry *entry);

/* For an event that is soon to be applied. */
void lk_registry_prefetch(const struct lk_registry *registry, const struct kgc_event *event);
struct lk_entry *lk_registry_entry(const struct lk_registry *registry, uint32_t id);

/* Appends the changes to @log as struct kgc_log_record, all or none. */
bool lk_registry_flush(struct lk_registry *registry, struct lk_vec *log);
void lk_registry_free(struct lk_registry *registry);

#endif
