// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/sys.h"
#include "base/vec.h"

#include <string.h>
#include <sys/mman.h>

/* A multiple of every page size. */
#define FIRST_ROOM (64UL << 10)
#define KEPT_ROOM (512UL << 10)

bool lk_vec_grow(struct lk_vec *vec, size_t room)
{
	size_t new_room = vec->room ?: FIRST_ROOM;
	void *data;

	while (new_room < room)
		new_room *= 2;
	/* Not mremap(): ThreadSanitizer would keep the history of the addresses that it leaves. */
	data = lk_map(new_room);
	if (!data)
		return false;
	if (vec->data) {
		memcpy(data, vec->data, vec->used);
		munmap(vec->data, vec->room);
	}
	vec->data = data;
	vec->room = new_room;
	return true;
}

void lk_vec_consume(struct lk_vec *vec, size_t bytes)
{
	char *data = vec->data;

	if (!bytes)
		return;
	vec->used -= bytes;
	memmove(data, data + bytes, vec->used);
	if (!vec->used && bytes > KEPT_ROOM)
		madvise(data + KEPT_ROOM, vec->room - KEPT_ROOM, MADV_DONTNEED);
}

void lk_vec_free(struct lk_vec *vec)
{
	if (vec->data)
		munmap(vec->data, vec->room);
	*vec = (struct lk_vec){};
}
