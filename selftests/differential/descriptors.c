// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Events in the descriptor table, and the check that the collector leaves the program's alone. */
#include "events.h"

#define FIRST_FILE 3
#define FEW_FILES 64
#define USUAL_FILES 1024

/* The program's own descriptors are empty files, which nobody should write to, move or close. */
static ino_t inodes[USUAL_FILES];

static void limit_files(rlim_t most)
{
	struct rlimit limit;

	must(getrlimit(RLIMIT_NOFILE, &limit));
	if (most < limit.rlim_cur)
		must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most }));
}

static int open_own(void)
{
	int fd = memfd_create("own", 0);
	struct stat status;

	if (fd < 0)
		return fd;
	expect(fd < USUAL_FILES, "%d descriptors are open", fd);
	must(fstat(fd, &status));
	inodes[fd] = status.st_ino;
	return fd;
}

void descriptors_check(void)
{
	struct stat status;

	for (int fd = FIRST_FILE; fd < USUAL_FILES; fd++) {
		if (!inodes[fd])
			continue;
		expect(!fstat(fd, &status) && status.st_ino == inodes[fd],
		       "the program's descriptor %d was closed", fd);
		expect(!status.st_size && !lseek(fd, 0, SEEK_CUR),
		       "the program's descriptor %d was used", fd);
	}
}

/* Often the numbers are taken again at once, so that a stale one means another file. */
void event_closefrom(struct dice *dice)
{
	size_t reopened = one_in(dice, 3) ? 0 : 8;

	closefrom(FIRST_FILE);
	for (int fd = FIRST_FILE; fd < USUAL_FILES; fd++)
		inodes[fd] = 0;
	while (reopened-- && open_own() >= 0)
		;
}

void event_fill_files(struct dice *dice)
{
	limit_files(FEW_FILES);
	while (open_own() >= 0)
		;
	expect(errno == EMFILE, "memfd_create: %m");
	facts |= FILES_FULL;
}

void event_lower_nofile(struct dice *dice)
{
	bool none = one_in(dice, 2);

	note("  to %d", none ? 0 : FEW_FILES);
	limit_files(none ? 0 : FEW_FILES);
	if (none)
		facts |= FILES_FULL;
}

/* The kernel stores the only pointer to a young tree into an old object. */
void event_store_by_read(struct dice *dice)
{
	int ends[2];

	must(pipe(ends));
	for (int i = 0; i < SMALL_GROVE_TREES; i++) {
		struct ref *old = &main_grove->trees[roll(dice, main_grove->nr_trees)], young;

		tree_drop(old, dice);
		tree_grow(&young, TREE_HEIGHT, dice);
		must(write(ends[1], &young, sizeof(young)));
		must(read(ends[0], old, sizeof(*old)));
		GC_reachable_here(young.pointer);
	}
	must(close(ends[0]));
	must(close(ends[1]));
}

static void close_own(int fd)
{
	inodes[fd] = 0;
	must(close(fd));
}

static bool finalizers_close;

static void close_file(void *file, void *unused)
{
	if (finalizers_close)
		close_own(*(int *)file);
}

/* libgc keeps up with this only while its heap is small. */
void event_finalize_files(struct dice *dice)
{
	limit_files(USUAL_FILES);
	finalizers_close = true;
	for (int i = 0; i < 2 * USUAL_FILES; i++) {
		int *file = allocate(1000);

		*file = open_own();
		expect(*file >= 0, "file %d: %m", i);
		GC_register_finalizer(file, close_file, NULL, NULL, NULL);
	}
	finalizers_close = false;
	for (int fd = FIRST_FILE; fd < USUAL_FILES; fd++)
		if (inodes[fd])
			close_own(fd);
}
