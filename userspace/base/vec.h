/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Growing arrays in mappings of their own, so that they can grow while the world is stopped. */
#ifndef BASE_VEC_H
#define BASE_VEC_H

#include <stdbool.h>
#include <stddef.h>

/* Lengths are in bytes. All zero is empty. */
struct lk_vec {
	void *data;
	size_t used;
	size_t room;
};

bool lk_vec_grow(struct lk_vec *vec, size_t room);
/* Removes the first @bytes, and gives back memory that a burst has left behind. */
void lk_vec_consume(struct lk_vec *vec, size_t bytes);
void lk_vec_free(struct lk_vec *vec);

static inline bool lk_vec_reserve(struct lk_vec *vec, size_t room)
{
	return room <= vec->room || lk_vec_grow(vec, room);
}

/* Returns room for @bytes more at the end, or NULL. */
static inline void *lk_vec_extend(struct lk_vec *vec, size_t bytes)
{
	if (!lk_vec_reserve(vec, vec->used + bytes))
		return NULL;
	vec->used += bytes;
	return (char *)vec->data + vec->used - bytes;
}

#define lk_vec_len(vec, type) ((vec)->used / sizeof(type))

/* Appends @value and says whether it could. */
#define lk_vec_push(vec, value)                                                    \
	({                                                                         \
		__auto_type pushed_ = (value);                                     \
		__typeof__(pushed_) *place_ = lk_vec_extend(vec, sizeof(pushed_)); \
		if (place_)                                                        \
			*place_ = pushed_;                                         \
		!!place_;                                                          \
	})

#define lk_vec_for_each(item, vec) \
	for (item = (vec)->data; (size_t)((char *)item - (char *)(vec)->data) < (vec)->used; item++)

#endif
