// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * usage: subject graph|busy|corrupt | many COUNT | lie HOW
 *        subject known|held|stale|confined|buffers|moving|forks|full|stops | scribble HOW
 *        subject family|setuid|starved|stampede|spike
 * A process for kgcctl to look at. It prints one line of NAME=VALUE words when it is ready, and
 * takes its name from $SUBJECT_NAME.
 */
#include <err.h>
#include <kgc.h>

#include "subject.h"

#define LEAVES 5000
#define LEAF_SIZE 48
#define BURST 400

struct kgc_heap *heap;
struct kgc_thread *thread;

void ready(void)
{
	printf("pid=%d\n", getpid());
	fflush(stdout);
}

static void start_heap(unsigned int flags)
{
	heap = kgc_heap_create(&(struct kgc_config){ .flags = flags });
	if (!heap)
		errx(1, "%s", kgc_error());
	thread = kgc_attach(heap, KGC_THREAD_PRECISE);
}

void **new_node(void)
{
	static const struct kgc_layout layout = { .scan = KGC_SCAN_LAYOUT,
						  .element_words = 1,
						  .element = 1 };
	static int kind;

	kind = kind ?: kgc_add_kind(heap, &layout);
	return kgc_alloc(thread, kind, 32);
}

static void *new_reference(enum kgc_ref_type type, void *referent, void *value)
{
	const struct kgc_layout layout = { .scan = KGC_SCAN_REFERENCE,
					   .ref_type = type,
					   .fixed_words = KGC_REF_WORDS };

	return kgc_ref_new(thread, kgc_add_kind(heap, &layout), referent, value);
}

void *named(const char *name, void *object)
{
	printf("%s=%p ", name, object);
	return object;
}

/* root -> middle -> array -> leaves, and objects that hang on each type of reference. */
static void build_graph(void)
{
	int leaf_kind = kgc_add_kind(heap, &(struct kgc_layout){ .scan = KGC_SCAN_NONE });
	void **root, **middle, **array, **refs;

	kgc_disable(heap);
	root = named("root", new_node());
	middle = named("middle", new_node());
	array = named("array", kgc_alloc(thread, KGC_KIND_CONSERVATIVE, LEAVES * sizeof(void *)));
	for (int i = 0; i < LEAVES; i++)
		array[i] = kgc_alloc(thread, leaf_kind, LEAF_SIZE);
	printf("leaf=%p leaf_kind=%d ", array[7], leaf_kind);

	refs = new_node();
	refs[0] = new_reference(KGC_REF_WEAK, named("weak", new_node()), NULL);
	refs[1] = new_reference(KGC_REF_SOFT, named("soft", new_node()), NULL);
	refs[2] = new_reference(KGC_REF_EPHEMERON, middle, named("kept_value", new_node()));
	refs[3] = new_reference(KGC_REF_EPHEMERON, new_node(), named("lost_value", new_node()));
	named("garbage", new_node());

	root[1] = middle;
	root[2] = refs;
	middle[3] = array;
	named("handle", kgc_handle_new(heap, root));
	kgc_enable(heap);
}

static void *await_signal(void *signals)
{
	int signal;

	sigwait(signals, &signal);
	return NULL;
}

/* Each SIGUSR1 gives a burst of pauses. */
static void idle(sigset_t *signals)
{
	ready();
	for (;;) {
		kgc_blocking(thread, await_signal, signals);
		for (int i = 0; i < BURST; i++)
			kgc_collect(thread, KGC_PAUSE_YOUNG, 0);
		ready();
	}
}

static void keep_busy(void)
{
	void **old = *kgc_handle_new(heap, new_node());

	kgc_heap_set(heap, KGC_OPT_NURSERY, 1 << 20);
	kgc_heap_set(heap, KGC_OPT_WORKERS, 2);
	kgc_heap_set(heap, KGC_OPT_TEST, KGC_TEST_WAKE_ALWAYS);
	ready();
	for (;; usleep(20000))
		for (int i = 0; i < 200; i++)
			old[0] = kgc_alloc(thread, KGC_KIND_POINTER_FREE, 1024);
}

static void corrupt(void)
{
	void **root = *kgc_handle_new(heap, named("root", new_node()));
	void *dead = new_node();

	kgc_collect(thread, KGC_PAUSE_FULL, 0);
	root[0] = dead;
}

static struct heap make_bare_heaps(int count)
{
	struct heap bare = { .fd = -1 };

	while (count--) {
		if (bare.fd >= 0)
			close(bare.fd);
		if (heap_create(&bare, KGC_CHUNK_SIZE, 0))
			err(1, "cannot make a heap");
	}
	ready();
	return bare;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	sigset_t signals;

	if (getenv("SUBJECT_NAME"))
		prctl(PR_SET_NAME, getenv("SUBJECT_NAME"));
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);

	if (argc == 3 && strcmp(mode, "scribble") != 0) {
		if (!strcmp(mode, "lie"))
			lie(make_bare_heaps(1), argv[2]);
		else
			make_bare_heaps(atoi(argv[2]));
		return pause();
	}

	start_heap(strcmp(mode, "moving") ? 0 : KGC_HEAP_MOVING);
	if (!strcmp(mode, "busy"))
		keep_busy();
	else if (!strcmp(mode, "graph"))
		build_graph();
	else if (!strcmp(mode, "corrupt"))
		corrupt();
	else if (!play_scene(mode, argv[2]) && !play_service(mode))
		errx(2, "unknown mode '%s'", mode);
	idle(&signals);
}
