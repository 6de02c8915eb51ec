/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef KGC_SHIM_LIST_H
#define KGC_SHIM_LIST_H

#include <linux/compiler.h>

struct list_head {
	struct list_head *next, *prev;
};

static inline void list_join(struct list_head *before, struct list_head *after)
{
	before->next = after;
	after->prev = before;
}

static inline void INIT_LIST_HEAD(struct list_head *head)
{
	list_join(head, head);
}

static inline bool list_empty(const struct list_head *head)
{
	return head->next == head;
}

static inline void list_add(struct list_head *item, struct list_head *head)
{
	list_join(item, head->next);
	list_join(head, item);
}

static inline void list_add_tail(struct list_head *item, struct list_head *head)
{
	list_add(item, head->prev);
}

static inline void list_del(struct list_head *item)
{
	list_join(item->prev, item->next);
}

static inline void list_del_init(struct list_head *item)
{
	list_del(item);
	INIT_LIST_HEAD(item);
}

static inline void list_move(struct list_head *item, struct list_head *head)
{
	list_del(item);
	list_add(item, head);
}

#define list_first_entry(head, type, member) container_of((head)->next, type, member)

#define list_for_each_entry(item, head, member)                                            \
	for (const struct list_head *__at = (head)->next;                                  \
	     __at != (head) && ((item) = container_of(__at, __typeof__(*(item)), member)); \
	     __at = __at->next)

#endif
