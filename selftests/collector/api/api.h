/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the tests of libkgc's own behaviour share. */
#ifndef SELFTESTS_API_H
#define SELFTESTS_API_H

#include <dirent.h>
#include <glob.h>

#include "collector/lib/rig_test.h"

#define ASSERT_OK(result) ASSERT_LE(0, (result)) TH_LOG("%s", kgc_error())
#define ASSERT_MADE(pointer) ASSERT_NE(NULL, (pointer)) TH_LOG("%s", kgc_error())
#define EXPECT_SAYS(text) EXPECT_NE(NULL, strstr(kgc_error(), text)) TH_LOG("%s", kgc_error())

struct node {
	struct node *next;
	uintptr_t value;
};

static inline void rig_configure(struct rig *rig, const struct kgc_config *config,
				 unsigned int thread_flags)
{
	const struct kgc_layout node = { .scan = KGC_SCAN_LAYOUT,
					 .fixed_words = 2,
					 .fixed = { 1 } };

	rig_attach(rig, config, thread_flags);
	rig->node_kind = rig_kind(rig, &node);
}

static inline void rig_up(struct rig *rig, unsigned int heap_flags, unsigned int thread_flags)
{
	rig_configure(rig, &(struct kgc_config){ .flags = heap_flags }, thread_flags);
}

static inline struct node *new_node(const struct rig *rig, uintptr_t value)
{
	struct node *node = kgc_alloc(kgc_current(rig->heap), rig->node_kind, sizeof(*node));

	CHECK(node && !node->next && !node->value);
	node->value = value;
	return node;
}

static inline void collect(const struct rig *rig, enum kgc_pause_kind kind)
{
	CHECK(!kgc_collect(kgc_current(rig->heap), kind, KGC_PAUSE_CHECK));
}

static inline void make_garbage(const struct rig *rig, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(struct node); i++)
		new_node(rig, ~0UL);
}

/* Makes an old node on a page that is watched: new nodes, being smaller, do not share its block. */
static inline struct node **new_old_node(const struct rig *rig)
{
	void **handle = kgc_handle_new(rig->heap, kgc_alloc(rig->thread, rig->node_kind, KIB));

	for (int i = 0; i < 4; i++)
		collect(rig, KGC_PAUSE_YOUNG);
	return (struct node **)handle;
}

/* Whether a young pause keeps a new object that only @old points at. */
static inline bool store_is_seen(const struct rig *rig, struct node **old)
{
	struct node *young = new_node(rig, 1);
	void *const *weak = kgc_weak_handle_new(rig->heap, young, 0);

	(*old)->next = young;
	return !kgc_collect(kgc_current(rig->heap), KGC_PAUSE_YOUNG, 0) && *weak;
}

static inline int count_entries(const char *path)
{
	DIR *dir = opendir(path);
	int count = -2;

	CHECK(dir);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

/* Those that libkgc started; a sanitizer may have one too. */
static inline int count_own_threads(void)
{
	glob_t names;
	int count = 0;

	CHECK(!glob("/proc/self/task/*/comm", 0, NULL, &names));
	for (size_t i = 0; i < names.gl_pathc; i++) {
		int fd = open(names.gl_pathv[i], O_RDONLY);
		char prefix[4];

		count += read(fd, prefix, 4) == 4 && !memcmp(prefix, "kgc-", 4);
		close(fd);
	}
	globfree(&names);
	return count;
}

static inline void *join_thread(void *thread)
{
	return (void *)(uintptr_t)pthread_join(*(pthread_t *)thread, NULL);
}

static inline void join_blocking(const struct rig *rig, pthread_t thread)
{
	CHECK(!kgc_blocking(rig->thread, join_thread, &thread));
}

#endif
