// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Creating heaps, their variables and their log. */
#include "api.h"

static uint64_t option_from(const char *name, const char *text, enum kgc_option option)
{
	struct kgc_heap *heap;
	uint64_t value;

	setenv(name, text, 1);
	heap = kgc_heap_create(NULL);
	unsetenv(name);
	CHECK(heap);
	value = kgc_heap_status(heap)->options[option];
	kgc_heap_destroy(heap);
	return value;
}

TEST(variables_set_options)
{
	EXPECT_EQ(64 * MIB, option_from("KGC_MAX_HEAP", "64m", KGC_OPT_MAX_HEAP));
	EXPECT_EQ(64 * MIB, option_from("KGC_MAX_HEAP", "64MiB", KGC_OPT_MAX_HEAP));
	EXPECT_EQ(64 * MIB, option_from("KGC_MAX_HEAP", "67108864", KGC_OPT_MAX_HEAP));
	EXPECT_EQ(1536 * MIB, option_from("KGC_MAX_HEAP", " 1.5G", KGC_OPT_MAX_HEAP));
	EXPECT_EQ(512 * KIB, option_from("KGC_NURSERY", ".5 MB ", KGC_OPT_NURSERY));
	EXPECT_EQ(3, option_from("KGC_WORKERS", "3", KGC_OPT_WORKERS));
	EXPECT_EQ(1, option_from("KGC_VERIFY", "1", KGC_OPT_VERIFY));
	EXPECT_EQ(KGC_VERIFY_STRICT, option_from("KGC_VERIFY", "strict", KGC_OPT_VERIFY));
	EXPECT_EQ(16, option_from("KGC_MARK_STACK", "16", KGC_OPT_MARK_STACK));
	EXPECT_EQ(7000, option_from("KGC_PAUSE_GOAL", "7ms", KGC_OPT_PAUSE_GOAL_US));
	EXPECT_EQ(1500000, option_from("KGC_PAUSE_GOAL", "1.5s", KGC_OPT_PAUSE_GOAL_US));
	EXPECT_EQ(250, option_from("KGC_PAUSE_GOAL", " .25 MS ", KGC_OPT_PAUSE_GOAL_US));
	EXPECT_EQ(KGC_CONCURRENT_ALWAYS,
		  option_from("KGC_CONCURRENT", "always", KGC_OPT_CONCURRENT));
}

TEST(bad_variable_is_named_with_its_fault)
{
	static const char *const cases[][3] = {
		{ "KGC_MAX_HEAP", "12x", "KGC_MAX_HEAP=12x has an unknown unit" },
		{ "KGC_MAX_HEAP", "-1", "is negative" },
		{ "KGC_MAX_HEAP", "lots", "is not a size" },
		{ "KGC_NURSERY", "1.5", "is not a whole number of bytes" },
		{ "KGC_NURSERY", "16777216t", "is too large" },
		{ "KGC_NURSERY", "99999999999999999999", "is too large" },
		{ "KGC_WORKERS", "0", "from 1 to 64" },
		{ "KGC_WORKERS", "2 ", "from 1 to 64" },
		{ "KGC_VERIFY", "yes", "not 0, 1 or strict" },
		{ "KGC_DONATE", "2", "neither 0 nor 1" },
		{ "KGC_PAUSE_GOAL", "10", "such as 500us" },
		{ "KGC_PAUSE_GOAL", "0.1us", "between a microsecond and a year" },
		{ "KGC_LOG_FORMAT", "xml", "neither text nor json" },
		{ "KGC_LOG", "/no/such/file", "/no/such/file: No such file" },
		{ "KGC_BACKEND", "fast", "auto, kernel or user" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		setenv(cases[i][0], cases[i][1], 1);
		EXPECT_EQ(NULL, kgc_heap_create(NULL));
		EXPECT_SAYS(cases[i][2]);
		unsetenv(cases[i][0]);
	}
}

TEST(kernel_back_end_never_falls_back)
{
	struct kgc_heap *heap =
		kgc_heap_create(&(struct kgc_config){ .backend = KGC_BACKEND_KERNEL });

	if (access(KGC_DEVICE, R_OK | W_OK)) {
		EXPECT_EQ(NULL, heap);
		EXPECT_SAYS("cannot open " KGC_DEVICE);
	} else {
		ASSERT_MADE(heap);
		EXPECT_STREQ("kernel", kgc_heap_backend(heap));
	}
}

TEST(misuse_is_refused)
{
	struct node *node;
	struct rig rig;

	EXPECT_EQ(NULL, kgc_heap_create(&(struct kgc_config){ .flags = 0x80 }));
	EXPECT_SAYS("0x80");
	EXPECT_EQ(NULL, kgc_heap_create(&(struct kgc_config){ .root_tag = 1 }));
	EXPECT_SAYS("root_tag_mask");
	rig_up(&rig, KGC_HEAP_MOVING, KGC_THREAD_PRECISE);
	EXPECT_EQ(NULL, kgc_attach(rig.heap, 0));
	EXPECT_SAYS("already attached");
	EXPECT_EQ(-EBUSY, kgc_heap_destroy(rig.heap));
	EXPECT_EQ(-EINVAL, kgc_heap_set(rig.heap, KGC_OPT_WORKERS, 0));
	EXPECT_EQ(NULL, kgc_alloc(rig.thread, 77, 16));
	EXPECT_SAYS("no kind 77");
	EXPECT_EQ(NULL, kgc_alloc(rig.thread, KGC_KIND_POINTER_FREE, SIZE_MAX));
	EXPECT_SAYS("largest object");
	EXPECT_EQ(-EINVAL,
		  kgc_add_kind(rig.heap, &(struct kgc_layout){ .scan = KGC_SCAN_CALLBACK }));
	EXPECT_SAYS("trace function");
	EXPECT_EQ(-EINVAL,
		  kgc_add_kind(rig.heap, &(struct kgc_layout){ .fixed_words = 1, .fixed = { 1 } }));
	EXPECT_SAYS("KGC_SCAN_LAYOUT");
	EXPECT_EQ(NULL, kgc_alloc(rig.thread,
				  kgc_add_kind(rig.heap,
					       &(struct kgc_layout){ .scan = KGC_SCAN_REFERENCE }),
				  16));
	EXPECT_SAYS("at least 3 words");
	node = new_node(&rig, 0);
	EXPECT_EQ(-EINVAL, kgc_add_roots(rig.heap, node, node + 1, 0));
	EXPECT_SAYS("outside the heap");
	EXPECT_EQ(-EINVAL, kgc_free(rig.heap, &new_node(&rig, 0)->value));
	EXPECT_SAYS("inside the object");
	EXPECT_EQ(-ESRCH, kgc_collect(rig.thread, KGC_PAUSE_REMARK, 0));
	EXPECT_EQ(-EDEADLK, kgc_donate(rig.heap));
	collect(&rig, KGC_PAUSE_FULL);
	rig_close(&rig);
}

TEST(destroyed_heap_leaves_no_descriptor_or_thread)
{
	int files = count_entries("/proc/self/fd");
	struct rig rig;

	rig_up(&rig, 0, 0);
	make_garbage(&rig, 64 * KIB);
	EXPECT_EQ(0, count_own_threads());
	ASSERT_OK(kgc_heap_eventfd(rig.heap));
	collect(&rig, KGC_PAUSE_FULL);
	rig_close(&rig);
	EXPECT_EQ(files, count_entries("/proc/self/fd"));
	EXPECT_TRUE(EVENTUALLY(!count_own_threads()));
}

TEST(heaps_are_collected_apart)
{
	void *const *in_first, *const *in_second;
	struct rig first, second;

	rig_up(&first, 0, KGC_THREAD_PRECISE);
	rig_up(&second, KGC_HEAP_MOVING, KGC_THREAD_PRECISE);
	in_first = kgc_weak_handle_new(first.heap, new_node(&first, 1), 0);
	in_second = kgc_weak_handle_new(second.heap, new_node(&second, 2), 0);
	EXPECT_EQ(NULL, kgc_weak_handle_new(first.heap, *in_second, 0));
	collect(&first, KGC_PAUSE_FULL);
	EXPECT_EQ(NULL, *in_first);
	EXPECT_NE(NULL, *in_second);
	EXPECT_EQ(0, second.status->collections);
	rig_close(&first);
	rig_close(&second);
}

static void count_pause(const struct kgc_report *report, void *data)
{
	((unsigned int *)data)[report->kind]++;
}

static const char *temporary(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s.%d", getenv("TMPDIR") ?: "/tmp", name, getpid());
	return path;
}

TEST(each_pause_is_logged_and_hooked_once)
{
	static const char *const fields[] = {
		"{\"pid\":",	    "\"backend\":\"",	 "\"cause\":\"caller\"", "\"pause_us\":",
		"\"dirty_cards\":", "\"copied_bytes\":", "\"phases\":{\"",	 "\"avg_us\":",
	};
	unsigned int pauses[KGC_NR_PAUSE_KINDS] = {};
	const char *path = temporary("log");
	char line[8192];
	struct rig rig;
	FILE *log;

	setenv("KGC_LOG", path, 1);
	setenv("KGC_LOG_FORMAT", "json", 1);
	rig_up(&rig, 0, 0);
	kgc_on_pause(rig.heap, count_pause, pauses);
	collect(&rig, KGC_PAUSE_FULL);
	/* The log is opened again by name. */
	close_range(3, ~0U, 0);
	collect(&rig, KGC_PAUSE_FULL);
	EXPECT_EQ(2, pauses[KGC_PAUSE_FULL]);

	log = fopen(path, "r");
	ASSERT_NE(NULL, log);
	unlink(path);
	for (int i = 0; i < 2; i++) {
		ASSERT_NE(NULL, fgets(line, sizeof(line), log));
		EXPECT_NE(NULL, strstr(line, "\"kind\":\"full\""));
		EXPECT_NE(NULL, strstr(line, "}}}\n"));
		for (size_t field = 0; field < ARRAY_SIZE(fields); field++)
			CHECK(strstr(line, fields[field]));
	}
	EXPECT_EQ(NULL, fgets(line, sizeof(line), log));
	fclose(log);
}

TEST(verifier_failure_names_the_slot)
{
	struct node **holder;
	struct node *dead;
	struct rig rig;
	char slot[32];

	rig_up(&rig, 0, KGC_THREAD_PRECISE);
	holder = new_old_node(&rig);
	dead = new_node(&rig, 0);
	collect(&rig, KGC_PAUSE_FULL);
	(*holder)->next = dead;

	/* The message goes there too. */
	dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
	ASSERT_EQ(-EUCLEAN, kgc_heap_verify(rig.thread));
	snprintf(slot, sizeof(slot), "slot %p", &(*holder)->next);
	EXPECT_SAYS(slot);
	EXPECT_SAYS("before the pause");
	EXPECT_EQ((uintptr_t)*holder, rig_report(&rig)->failure.object);
}

TEST_HARNESS_MAIN
