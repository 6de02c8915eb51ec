// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Heaps whose true figures are known, and programs that treat their panel badly. */
#include <err.h>

#include "base/panel.h"
#include "base/profile.h"
#include "base/recording.h"
#include "subject.h"
#include "lib/seccomp.h"

#define ROUNDS 16384
#define APART __attribute__((noinline))

void **alpha_root, **beta_root;
static void *volatile last;

static void push(void **root, void *object)
{
	void **pin = kgc_pin(heap, object), **node = new_node();

	node[0] = *root;
	node[1] = object;
	*root = node;
	kgc_unpin(heap, pin);
}

static APART void small_and_kept(void **root)
{
	for (int i = 0; i < 16; i++) {
		void **node = kgc_alloc(thread, KGC_KIND_CONSERVATIVE, 16);

		*node = *root;
		*root = node;
	}
}

static APART void small_and_dropped(void)
{
	for (int i = 0; i < 48; i++)
		last = kgc_alloc(thread, KGC_KIND_CONSERVATIVE, 16);
}

static APART void medium_and_freed(void)
{
	last = kgc_alloc(thread, KGC_KIND_POINTER_FREE, 1024);
	kgc_free(heap, last);
}

static APART void large_and_kept(void **root)
{
	push(root, kgc_alloc(thread, KGC_KIND_POINTER_FREE, 64 << 10));
}

/* 4, 12, 16 and 4 MiB, in a rhythm that a fixed stride would fall in with. */
static void allocate_known_amounts(void)
{
	void **small = kgc_handle_new(heap, NULL), **large = kgc_handle_new(heap, NULL);

	for (int round = 0; round < ROUNDS; round++) {
		small_and_kept(small);
		small_and_dropped();
		medium_and_freed();
		if (round % 256 == 0)
			large_and_kept(large);
	}
}

static APART void keep_leaves(void **root, int kind, int count)
{
	while (count--)
		push(root, kgc_alloc(thread, kind, 96));
}

/* Alpha alone has 300 leaves, beta 200, a handle 100, and the first two share 50. */
static void hold_known_amounts(void)
{
	int kind = kgc_add_kind(heap, &(struct kgc_layout){ .scan = KGC_SCAN_NONE });
	void *shared = NULL;

	if (kgc_name_kind(heap, kind, getenv("SUBJECT_KIND") ?: "Leaf"))
		errx(1, "%s", kgc_error());
	kgc_disable(heap);
	kgc_add_roots(heap, &alpha_root, &alpha_root + 1, KGC_RANGE_PRECISE);
	kgc_add_roots(heap, &beta_root, &beta_root + 1, KGC_RANGE_PRECISE);
	keep_leaves((void **)&alpha_root, kind, 300);
	keep_leaves((void **)&beta_root, kind, 200);
	keep_leaves(kgc_handle_new(heap, NULL), kind, 100);
	keep_leaves(&shared, kind, 50);
	alpha_root[2] = shared;
	beta_root[2] = shared;
	kgc_enable(heap);
}

static void keep_buffers(void)
{
	for (int i = 0; i < 16; i++)
		kgc_handle_new(heap, kgc_alloc(thread, KGC_KIND_POINTER_FREE, 1 << 20));
}

static void **new_words(size_t count)
{
	return kgc_alloc(thread, KGC_KIND_CONSERVATIVE, count * sizeof(void *));
}

static void *new_data(size_t size)
{
	return kgc_alloc(thread, KGC_KIND_POINTER_FREE, size);
}

static void **new_tree(int depth)
{
	void **node = new_words(8);

	for (int i = 0; depth && i < 2; i++)
		node[i] = new_tree(depth - 1);
	return node;
}

/*
 * One object, which both globals point at, has an array, a list and a tree. Each global's own object
 * also has a table of the same items. $SUBJECT_LIST is the length of the list.
 */
static void hold_collections(void)
{
	int length = (int)strtol(getenv("SUBJECT_LIST") ?: "4000", NULL, 10);
	void **app, **array, **tables[2];

	kgc_disable(heap);
	kgc_add_roots(heap, &alpha_root, &alpha_root + 1, KGC_RANGE_PRECISE);
	kgc_add_roots(heap, &beta_root, &beta_root + 1, KGC_RANGE_PRECISE);
	app = new_words(6);
	array = new_words(2048);
	for (int i = 0; i < 2048; i++)
		array[i] = new_data(1024);
	app[0] = array;
	while (length--) {
		void **node = new_words(4);

		node[0] = new_data(96);
		node[1] = app[1];
		app[1] = node;
	}
	app[2] = new_tree(13);

	alpha_root = new_words(2);
	beta_root = new_words(2);
	for (int i = 0; i < 2; i++)
		tables[i] = new_words(1024);
	for (int i = 0; i < 1024; i++) {
		tables[0][i] = new_data(256);
		tables[1][i] = tables[0][i];
	}
	alpha_root[0] = app;
	beta_root[0] = app;
	alpha_root[1] = tables[0];
	beta_root[1] = tables[1];
	kgc_enable(heap);
}

/* As a fiber's stack has. */
static void keep_a_guard_page(void)
{
	if (mprotect(*kgc_pin(heap, new_data(1 << 20)), 1, PROT_NONE))
		err(1, "cannot protect a page");
}

static void move_samples(void)
{
	void **root = kgc_handle_new(heap, NULL), *before;

	keep_leaves(root, KGC_KIND_POINTER_FREE, 100);
	before = *root;
	kgc_collect(thread, KGC_PAUSE_YOUNG, 0);
	if (*root == before)
		errx(1, "nothing moved");
}

/* Both sides then close every descriptor but the standard ones. */
static void fork_once(void)
{
	pid_t child;

	hold_known_amounts();
	kgc_collect(thread, KGC_PAUSE_FULL, 0);
	child = fork();
	closefrom(3);
	if (!child)
		for (;; usleep(10000))
			kgc_collect_if_due(thread);
	printf("child=%d ", child);
}

static _Noreturn void hold_on_the_stack_too(void)
{
	void *volatile stale;

	hold_known_amounts();
	kgc_detach(thread);
	thread = kgc_attach(heap, 0);
	stale = alpha_root;
	ready();
	while (stale)
		pause();
	exit(1);
}

static void forbid_forks(void)
{
	hold_known_amounts();
	if (filter_call(SYS_clone, SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC))
		err(1, "cannot install a filter");
}

static void stop_once(struct kgc_visitor *visitor, void *data)
{
	static bool stopped;

	if (!stopped)
		raise(SIGSTOP);
	stopped = true;
}

/* Its walk is longer than a pipe, and the first is made by a thread that would die of SIGPIPE. */
static _Noreturn void stop_in_first_walk(void)
{
	allocate_known_amounts();
	kgc_collect(thread, KGC_PAUSE_FULL, 0);
	kgc_on_roots(heap, stop_once, NULL);
	for (ready();; usleep(10000))
		kgc_collect_if_due(thread);
}

static void run_out(void)
{
	void **root = kgc_handle_new(heap, NULL), **node;

	while ((node = kgc_alloc(thread, KGC_KIND_CONSERVATIVE, 4096))) {
		*node = *root;
		*root = node;
	}
	errx(3, "%s", kgc_error());
}

static struct lk_panel *own_panel(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];

	while (maps && fgets(line, sizeof(line), maps)) {
		if (strstr(line, LK_PANEL_MARKER)) {
			fclose(maps);
			return (void *)strtoul(strchr(line, '-') + 1, NULL, 16);
		}
	}
	errx(1, "there is no panel");
}

/* Answers a request for a walk with @fd, in the library's place. */
static void offer(struct lk_panel *panel, int fd)
{
	volatile struct lk_panel_head *head = &panel->head;
	struct stat file;

	fstat(fd, &file);
	ready();
	while (!head->any_request)
		usleep(1000);
	head->walk.fd = fd;
	head->walk.inode = file.st_ino;
	head->walk.serial++;
}

/* clang-format off */
#define OBJECT(address, size) { .type = KGC_WALK_OBJECT, .object = (address), .extra = (size) }

static const struct {
	const char *name;
	struct kgc_walk_record records[2];
} lies[] = {
	{ "type", { OBJECT(0x1000, 16), { .type = 9 } } },
	{ "root", { OBJECT(0x1000, 16), { .type = KGC_WALK_ROOT, .detail = 999 } } },
	{ "edge", { OBJECT(0x1000, 16), { .type = KGC_WALK_EDGE, .detail = 999 } } },
	{ "orphan", { { .type = KGC_WALK_EDGE }, OBJECT(0x1000, 16) } },
	{ "size", { OBJECT(0x1000, 16), OBJECT(-16ULL, 32) } },
	{ "misaligned", { OBJECT(0x1000, 16), OBJECT(0x2001, 16) } },
	{ "overlap", { OBJECT(0x1000, 32), OBJECT(0x1010, 16) } },
};

/* clang-format on */

static bool put_section(int fd, enum lk_section_type type, const void *bytes, size_t size)
{
	return write(fd, &(struct lk_section){ type, size }, sizeof(struct lk_section)) > 0 &&
	       write(fd, bytes, size) > 0;
}

static void record_falsely(int fd, const char *how)
{
	static const struct lk_recording_head head = { LK_RECORDING_MAGIC, LK_RECORDING_VERSION, 0,
						       0 };
	static struct kgc_walk_record flood[2048];
	uint32_t error = strcmp(how, "failed") ? 0 : ECANCELED;

	if (fcntl(fd, F_SETFL, 0) || write(fd, &head, sizeof(head)) < 0)
		err(1, "cannot write to the pipe");
	for (size_t i = 0; i < sizeof(lies) / sizeof(lies[0]); i++)
		if (!strcmp(how, lies[i].name))
			put_section(fd, LK_SECTION_RECORDS, lies[i].records,
				    sizeof(lies[i].records));
	/* Far more than is allowed, but not enough to fill a disk. */
	for (int i = 0; i < 8192 && !strcmp(how, "flood"); i++)
		put_section(fd, LK_SECTION_RECORDS, flood, sizeof(flood));
	put_section(fd, LK_SECTION_END, &error, sizeof(error));
	close(fd);
}

void lie(struct heap bare, const char *how)
{
	for (;;) {
		poll(&(struct pollfd){ .fd = bare.fd, .events = POLLPRI }, 1, -1);
		record_falsely(heap_take_walk(&bare), how);
	}
}

static _Noreturn void flood(struct lk_panel *panel)
{
	int ends[2];

	((struct kgc_status *)kgc_heap_status(heap))->committed_bytes = 1ULL << 60;
	if (pipe(ends))
		err(1, "cannot make a pipe");
	offer(panel, ends[0]);
	record_falsely(ends[1], "flood");
	exit(0);
}

static void scribble(const char *how)
{
	struct lk_panel *panel = own_panel();
	struct lk_profile *profile;

	kgc_heap_set(heap, KGC_OPT_PROFILE, 16);
	hold_known_amounts();
	profile = (void *)(uintptr_t)panel->head.profile;
	if (!strcmp(how, "version"))
		panel->head.version++;
	else if (!strcmp(how, "address"))
		panel->head.profile = 8;
	else if (!strcmp(how, "count"))
		profile->head.nr_samples = LK_MAX_SAMPLES + 1;
	else if (!strcmp(how, "depth"))
		profile->sites[1].depth = LK_MAX_FRAMES + 1;
	else if (!strcmp(how, "site"))
		profile->samples[0].site = LK_MAX_SITES;
	else if (!strcmp(how, "flood"))
		flood(panel);
	else if (!strcmp(how, "device"))
		offer(panel, open("/dev/zero", O_RDONLY));
	else if (!strcmp(how, "history"))
		memset(&panel->head.history, 0xff, sizeof(panel->head.history));
	memset(&panel->past, 0xff, sizeof(panel->past));
	panel->past.latest[0].serial = 0;
	memset(panel->kind_names, 'x', sizeof(panel->kind_names));
}

bool play_scene(const char *mode, const char *argument)
{
	if (!strcmp(mode, "known"))
		allocate_known_amounts();
	else if (!strcmp(mode, "held"))
		hold_known_amounts();
	else if (!strcmp(mode, "stale"))
		hold_on_the_stack_too();
	else if (!strcmp(mode, "confined"))
		forbid_forks();
	else if (!strcmp(mode, "buffers"))
		keep_buffers();
	else if (!strcmp(mode, "collections"))
		hold_collections();
	else if (!strcmp(mode, "guarded"))
		keep_a_guard_page();
	else if (!strcmp(mode, "moving"))
		move_samples();
	else if (!strcmp(mode, "forks"))
		fork_once();
	else if (!strcmp(mode, "stops"))
		stop_in_first_walk();
	else if (!strcmp(mode, "full"))
		run_out();
	else if (!strcmp(mode, "scribble") && argument)
		scribble(argument);
	else
		return false;
	return true;
}
