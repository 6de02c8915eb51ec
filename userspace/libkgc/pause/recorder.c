// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/recording.h"
#include "libkgc/pause/pause.h"
#include "libkgc/threads/process.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

/* Each batch that is taken earns back a little, so a reader can neither stall nor trickle. */
#define MAX_PATIENCE_NS 3000000000LL
#define PATIENCE_NS_PER_BYTE 600

static int wait_for_room(struct lk_recorder *recorder)
{
	struct pollfd pipe = { .fd = recorder->fd, .events = POLLOUT };
	uint64_t start = lk_now_ns();

	if (recorder->patience_ns <= 0)
		return -ETIMEDOUT;
	poll(&pipe, 1, (int)(recorder->patience_ns / 1000000) + 1);
	recorder->patience_ns -= (int64_t)(lk_now_ns() - start);
	return 0;
}

static void put(struct lk_recorder *recorder, const void *bytes, size_t size)
{
	while (size && !recorder->error) {
		ssize_t written = write(recorder->fd, bytes, size);

		if (written < 0) {
			if (errno != EINTR)
				recorder->error = errno == EAGAIN ? wait_for_room(recorder) :
								    -errno;
			continue;
		}
		bytes += written;
		size -= written;
		recorder->patience_ns = MIN(recorder->patience_ns + written * PATIENCE_NS_PER_BYTE,
					    MAX_PATIENCE_NS);
	}
}

static void put_section(struct lk_recorder *recorder, enum lk_section_type type, const void *bytes,
			size_t size)
{
	if (!size)
		return;
	put(recorder, &(struct lk_section){ type, size }, sizeof(struct lk_section));
	put(recorder, bytes, size);
}

static void put_excerpt(struct lk_recorder *recorder, const struct kgc_walk_record *word)
{
	const struct lk_embedding *embedding = &recorder->walk.safepoint.heap->embedding;
	const void *const *object = (void *)(uintptr_t)word->object;
	size_t size = embedding->name_size(object, word->extra);
	struct lk_excerpt excerpt = { .object = word->object };

	if (!size || size > sizeof(excerpt.bytes) || recorder->nr_excerpts == LK_MAX_EXCERPTS)
		return;
	memcpy(excerpt.bytes, object[1], size);
	put_section(recorder, LK_SECTION_EXCERPTS, &excerpt, sizeof(excerpt));
	recorder->nr_excerpts++;
}

static int deliver(struct lk_walk *walk, unsigned int count)
{
	struct lk_recorder *recorder = (struct lk_recorder *)walk;
	struct kgc_heap *heap = walk->safepoint.heap;

	lk_label_roots(heap, count);
	put_section(recorder, LK_SECTION_RECORDS, heap->records, count * sizeof(*heap->records));
	for (unsigned int i = 0; heap->embedding.name_size && i < count; i++)
		if (heap->records[i].type == KGC_WALK_WORD)
			put_excerpt(recorder, &heap->records[i]);
	return recorder->error;
}

/* Threads are stopped only where the program allows a pause. */
static int may_stop(struct lk_safepoint *safepoint)
{
	return lk_may_pause(safepoint->heap) ? 0 : -EAGAIN;
}

void lk_recorder_init(struct lk_recorder *recorder, struct kgc_heap *heap)
{
	*recorder = (struct lk_recorder){
		.walk.safepoint = { .heap = heap, .begin = may_stop, .reason = KGC_STOP_WALK },
		.walk.mode = KGC_WALK_FROM_ROOTS,
		.walk.flags = KGC_WALK_WORDS,
		.walk.deliver = deliver,
		.patience_ns = MAX_PATIENCE_NS,
	};
}

void lk_recorder_begin(struct lk_recorder *recorder)
{
	const struct kgc_heap *heap = recorder->walk.safepoint.heap;
	const struct lk_profile *profile = heap->profile;
	struct lk_recording_head head = { LK_RECORDING_MAGIC, LK_RECORDING_VERSION, lk_pid,
					  lk_load(&heap->status->collections) };

	put(recorder, &head, sizeof(head));
	put_section(recorder, LK_SECTION_KIND_NAMES, heap->panel->kind_names,
		    heap->nr_kinds * sizeof(*heap->panel->kind_names));
	if (!profile)
		return;
	put_section(recorder, LK_SECTION_PROFILE, &profile->head, sizeof(profile->head));
	put_section(recorder, LK_SECTION_SITES, profile->sites,
		    profile->head.nr_sites * sizeof(*profile->sites));
	put_section(recorder, LK_SECTION_SAMPLES, profile->samples,
		    profile->head.nr_samples * sizeof(*profile->samples));
}

void lk_recorder_add_maps(struct lk_recorder *recorder)
{
	int fd = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	char text[1024];
	ssize_t length;

	if (fd < 0)
		return;
	while ((length = read(fd, text, sizeof(text))) > 0)
		put_section(recorder, LK_SECTION_MAPS, text, length);
	close(fd);
}

void lk_recorder_end(struct lk_recorder *recorder, int error)
{
	put_section(recorder, LK_SECTION_END, &(uint32_t){ -error }, sizeof(uint32_t));
}
