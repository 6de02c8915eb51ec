// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reports of objects that were leaked or overwritten. */
#include "libgc/collection/collection.h"
#include "libgc/core/state.h"
#include "libgc/objects/guards.h"
#include "libgc/objects/kinds.h"
#include "libgc/objects/objects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool lgc_delays_frees;

static GC_describe_type_fn describers[LGC_MAX_KINDS];
/* Since the last collection ended. */
static size_t leaked, smashed;

void GC_register_describe_type_fn(int kind, GC_describe_type_fn fn)
{
	lgc_need_heap();
	describers[lgc_kind(kind, __func__) - lgc_kinds] = fn;
}

void lgc_describe_type(int kind, void *object, char *type)
{
	memset(type, 0, GC_TYPE_DESCR_LEN + 1);
	if (describers[kind])
		describers[kind](object, type);
	type[GC_TYPE_DESCR_LEN] = '\0';
}

/* The part in brackets has the form that scripts know from Boehm's collector. */
void lgc_report(const char *what, const struct kgc_object *object)
{
	static const char *const names[] = { "PTRFREE", "NORMAL", "UNCOLLECTABLE",
					     "ATOMIC_UNCOLLECTABLE" };
	const struct lgc_header *header = lgc_header_of(object);
	int kind = lgc_owners[object->kind];
	char type[GC_TYPE_DESCR_LEN + 1];

	lgc_describe_type(kind, header ? (void *)(header + 1) : object->base, type);
	if (!*type && kind <= LGC_ATOMIC_UNCOLLECTABLE)
		snprintf(type, sizeof(type), "%s", names[kind]);
	else if (!*type)
		snprintf(type, sizeof(type), "kind=%d", kind);

	if (header)
		GC_err_printf("libgc: %s %zu bytes at %p (%s:%d, sz= %zu, %s)\n", what,
			      header->size, header + 1, header->file ?: "unknown", header->line,
			      header->size, type);
	else
		GC_err_printf("libgc: %s %zu bytes at %p (%s)\n", what, object->size, object->base,
			      type);
}

bool lgc_report_damage(const struct kgc_object *object)
{
	enum lgc_guarded guards = lgc_guards_of(object);
	const void *damage = guards ? lgc_find_damage(object) : NULL;
	char what[64];

	if (!damage)
		return false;
	snprintf(what, sizeof(what), "smashed %p, in or near the%s", damage,
		 guards == LGC_FREED ? " freed" : "");
	lgc_report(what, object);
	return true;
}

void lgc_report_death(void *base)
{
	struct kgc_object object;

	if (!kgc_lookup_slot(lgc_heap, base, &object))
		return;
	if (lgc_guards_of(&object) == LGC_FREED) {
		smashed += lgc_report_damage(&object);
		return;
	}
	lgc_report("leaked", &object);
	leaked++;
}

static void check_survivor(const struct kgc_object *object, void *unused)
{
	if (object->state & KGC_STATE_LIVE && lgc_guards_of(object) == LGC_IN_USE)
		smashed += lgc_report_damage(object);
}

/* Young pauses are too many to go through the heap in each, so they do so once it has turned over. */
static void check_guards(bool full)
{
	const struct kgc_status *status = kgc_heap_status(lgc_heap);
	static uint64_t checked_at;

	if (!full && kgc_bytes_allocated(lgc_heap) - checked_at < status->old_bytes)
		return;
	checked_at = kgc_bytes_allocated(lgc_heap);
	lgc_for_objects(check_survivor, NULL);
}

void lgc_conclude_findings(bool full)
{
	bool any;

	if (lgc_debugging)
		check_guards(full);
	if (leaked)
		GC_err_printf("libgc: Found %zu leaked objects\n", leaked);
	if (smashed)
		GC_err_printf("libgc: Found %zu smashed objects\n", smashed);
	any = leaked || smashed;
	leaked = 0;
	smashed = 0;
	if (any && secure_getenv("GC_ABORT_ON_LEAK"))
		lgc_die("objects were leaked or smashed, and GC_ABORT_ON_LEAK is set");
}
