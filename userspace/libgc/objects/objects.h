/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef LIBGC_OBJECTS_OBJECTS_H
#define LIBGC_OBJECTS_OBJECTS_H

#include "libgc/core/state.h"

#pragma GCC visibility push(hidden)

/* descriptors.c */
/* The one mark procedure of our own, for bitmaps that are too long for a word. */
#define LGC_LONG_BITMAP_PROC GC_RESERVED_MARK_PROCS

void lgc_set_proc(unsigned int index, GC_mark_proc proc);
/* Before a pause: procedures can be registered while there is no heap to tell. */
void lgc_follow_procs(void);
bool lgc_descr_to_layout(GC_word descr, size_t stride, struct kgc_layout *layout);
/* Whether it leads to no mark procedure, unless an object names one. */
bool lgc_descr_is_self_contained(GC_word descr);
/* Whether it says that the real one is reached through the object's first word. */
bool lgc_descr_is_in_type(GC_word descr);
void lgc_trace(struct kgc_visitor *visitor, void *object, GC_word descr);

/* inspect.c */
void lgc_for_objects(void (*fn)(const struct kgc_object *object, void *data), void *data);

/* interior.c */
/* With the lock held: brings the heap in line with GC_all_interior_pointers. */
void lgc_follow_interior(void);

/* marks.c */
/* All of these take the lock for granted. */

/* Forgets the marks that were set and cleared here. Objects with any of @states now count as marked. */
void lgc_marks_restart(unsigned int states);
/* The same, without forgetting. */
void lgc_marks_follow(unsigned int states);
void lgc_set_mark(const void *address, bool marked);
/* Whether a collection would still take notice of a new mark. */
bool lgc_is_marking(void);
/* Tells the collector which marks have been set here, and with @cleared_too which were cleared. */
void lgc_visit_marks(struct kgc_visitor *visitor, bool cleared_too);

#pragma GCC visibility pop

/* guile.c */

/* Whether a mark procedure is Guile's. It registers one as it starts. */
bool lgc_guile_notice(GC_mark_proc proc);
/* For lk_embedding.name_size. */
size_t lgc_guile_name_size(const void *const *object, uint64_t word);

#endif
