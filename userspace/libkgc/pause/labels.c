// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The collector knows a root's address. Only the library knows what lies there. */
#include "libkgc/entries/entries.h"
#include "libkgc/pause/pause.h"

#include <link.h>

/* The executable's thread-local variables lie this far from each thread's descriptor. */
static uintptr_t tls_distance, tls_size;

/* The executable comes first. */
static int note_tls(struct dl_phdr_info *file, size_t size, void *data)
{
	tls_distance = (uintptr_t)file->dlpi_tls_data - (uintptr_t)pthread_self();
	for (int i = 0; file->dlpi_tls_data && i < file->dlpi_phnum; i++)
		if (file->dlpi_phdr[i].p_type == PT_TLS)
			tls_size = MIN(file->dlpi_phdr[i].p_memsz, INT32_MAX);
	return 1;
}

__attribute__((constructor)) static void find_tls(void)
{
	dl_iterate_phdr(note_tls, NULL);
}

static bool vec_holds(const struct lk_vec *vec, uintptr_t slot)
{
	return slot - (uintptr_t)vec->data < vec->used;
}

static uint32_t source_of(const struct kgc_heap *heap, uintptr_t slot)
{
	if (lk_slots_hold(&heap->slots[LK_HANDLES], slot))
		return KGC_SOURCE_HANDLE;
	if (lk_slots_hold(&heap->slots[LK_PINS], slot))
		return KGC_SOURCE_PIN;
	if (vec_holds(&heap->ready, slot))
		return KGC_SOURCE_FINALIZER_QUEUE;
	for (const struct lk_thread *thread = heap->world.threads; thread; thread = thread->next)
		if (slot - (uintptr_t)thread->id - tls_distance < tls_size)
			return KGC_SOURCE_THREAD_LOCAL +
			       (slot - (uintptr_t)thread->id - tls_distance);
	return vec_holds(&heap->visitor.words, slot) ? KGC_SOURCE_CALLBACK : KGC_SOURCE_UNKNOWN;
}

/* Not every stack has a known low end, so a slot belongs to the first that ends above it. */
static pid_t thread_of(const struct kgc_heap *heap, uintptr_t slot)
{
	uintptr_t nearest = UINTPTR_MAX;
	pid_t tid = 0;

	for (const struct lk_thread *thread = heap->world.threads; thread; thread = thread->next) {
		const uintptr_t ends[] = {
			thread->stack.high,
			thread->held ? thread->holding.out_signal_stack_high :
				       thread->context.signal_stack_high,
			(uintptr_t)(&thread->holding + 1),
		};

		for (size_t i = 0; i < sizeof(ends) / sizeof(*ends); i++) {
			if (slot < ends[i] && ends[i] < nearest) {
				nearest = ends[i];
				tid = thread->tid;
			}
		}
	}
	return tid;
}

/* Roots come before anything else. */
void lk_label_roots(struct kgc_heap *heap, unsigned int count)
{
	for (unsigned int i = 0; i < count && heap->records[i].type == KGC_WALK_ROOT; i++) {
		struct kgc_walk_record *root = &heap->records[i];
		uint32_t label = 0;

		if (root->detail == KGC_ROOT_THREAD)
			label = thread_of(heap, root->extra);
		else if (root->detail == KGC_ROOT_RANGE)
			label = source_of(heap, root->extra);
		root->kind = (uint16_t)label;
		root->state = label >> 16;
	}
}
