// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Random messages and failing allocations. $KGC_SEED and $KGC_ROUNDS vary the first. */
#include <kgc.h>
#include <kselftest_harness.h>

#include "lib/family.h"
#include "kernel/lib/client.h"

#define FAIL_NTH "/proc/thread-self/fail-nth"
#define LIST_LENGTH 100
#define NR_HEAPS 80

FIXTURE(abuse)
{
	struct kgc_heap *heap;
	struct kgc_thread *thread;
	void **list;
};

FIXTURE_SETUP(abuse)
{
	self->heap = kgc_heap_create(&(struct kgc_config){ .backend = KGC_BACKEND_KERNEL });
	ASSERT_NE(NULL, self->heap);
	self->thread = kgc_attach(self->heap, KGC_THREAD_PRECISE);
	self->list = kgc_handle_new(self->heap, NULL);
	for (int i = 0; i < LIST_LENGTH; i++) {
		void **node = kgc_alloc(self->thread, KGC_KIND_CONSERVATIVE, 16 + 16 * (i % 8));

		*node = *self->list;
		*self->list = node;
	}
}

FIXTURE_TEARDOWN(abuse)
{
	kgc_detach(self->thread);
	kgc_heap_destroy(self->heap);
}

static int intact_nodes(const struct kgc_heap *heap, void **node)
{
	struct kgc_object object;
	int count = 0;

	for (; node && kgc_lookup(heap, node, &object); node = *node)
		count++;
	return count;
}

static bool one_in(int n)
{
	return !(random() % n);
}

static uint64_t random_value(void)
{
	uint64_t wide = (uint64_t)random() << 33 ^ random();

	return one_in(2) ? random() % 8 : one_in(4) ? -(random() % 3) : wide >> random() % 64;
}

static void put_random(struct nl_msg *message, int type, int usual_length)
{
	const uint64_t bytes[4] = { random_value(), random_value() };

	nla_put(message, type, one_in(8) ? random() % sizeof(bytes) : usual_length, bytes);
}

/* Mostly well-formed, or nothing would get past the policy. It names no heap but the test's own. */
static struct nl_msg *random_message(const struct client *client)
{
	int cmd = one_in(16) ? random() % 256 : 1 + random() % KGC_CMD_MODULE_GET;
	bool dump = cmd == KGC_CMD_CENSUS ? !one_in(8) : one_in(8);
	struct nl_msg *message = client_message(client, cmd, dump ? NLM_F_DUMP : 0);

	if (cmd <= KGC_CMD_WALK && !one_in(8))
		nla_put_u32(message, KGC_A_PID, getpid());
	if (cmd == KGC_CMD_COLLECT)
		put_random(message, KGC_A_KIND, 4);
	/* Any number at all could be that of the pipe which takes the test's output. */
	if (cmd == KGC_CMD_WALK)
		nla_put_u32(message, KGC_A_PIPE, client->pipe[!one_in(8)]);
	if (cmd == KGC_CMD_SET) {
		struct nlattr *nest = nla_nest_start(message, KGC_A_OPTIONS | NLA_F_NESTED);

		while (!one_in(3))
			put_random(message, random() % (KGC_NR_OPTIONS + 3), 8);
		nla_nest_end(message, nest);
	}
	while (one_in(6))
		put_random(message, KGC_A_UID + random() % KGC_A_MAX, 4);
	if (one_in(16))
		nlmsg_hdr(message)->nlmsg_len -= random() % (nlmsg_datalen(nlmsg_hdr(message)) + 1);
	return message;
}

TEST_F(abuse, random_messages_harm_nothing)
{
	long seed = env_or("KGC_SEED", 1), rounds = env_or("KGC_ROUNDS", 3000);
	struct client client = client_open();
	int accepted = 0, refused = 0;

	TH_LOG("seed %ld", seed);
	srandom(seed);
	for (long i = 0; i < rounds; i++) {
		struct inbox inbox;

		ASSERT_EQ(0, client_send(&client, random_message(&client)));
		inbox = client_drain(&client);
		ASSERT_EQ(1, inbox.ended);
		accepted += !inbox.error;
		refused += !!inbox.error;

		if (one_in(200)) {
			kgc_collect_if_due(self->thread);
			client_drain(&client);
		}
		if (one_in(100)) {
			client_close(&client);
			client = client_open();
		}
	}
	client_close(&client);

	EXPECT_LT(rounds / 5, accepted);
	EXPECT_LT(rounds / 5, refused);
	EXPECT_EQ(0, kgc_heap_status(self->heap)->options[KGC_OPT_TEST]);
	EXPECT_EQ(0, kgc_collect(self->thread, KGC_PAUSE_FULL, KGC_PAUSE_CHECK));
	EXPECT_EQ(LIST_LENGTH, intact_nodes(self->heap, *self->list));
}

/* Returns whether the @nth allocation was reached, and so failed. */
static bool exchange_failing(int nth, int cmd, int flags, pid_t pid, struct inbox *inbox)
{
	struct client client = client_open();
	struct nl_msg *message = client_message(&client, cmd, flags);
	int fd = open(FAIL_NTH, O_RDWR), error;
	char left[16] = "";

	if (pid)
		nla_put_u32(message, KGC_A_PID, pid);
	if (cmd == KGC_CMD_WALK)
		nla_put_u32(message, KGC_A_PIPE, client.pipe[1]);
	/* The first use of the buffer must not count. */
	client_drain(&client);
	snprintf(left, sizeof(left), "%d", nth);
	if (write(fd, left, strlen(left)) < 0)
		abort();
	error = client_send(&client, message);
	*inbox = client_drain(&client);
	inbox->error = error ?: inbox->error;

	/* Reading the counter copies to user space, which can be the call that fails. */
	if (pread(fd, left, sizeof(left) - 1, 0) < 0)
		strcpy(left, "0");
	while (write(fd, "0", 1) < 0)
		;
	close(fd);
	client_close(&client);
	return !atoi(left);
}

static void fail_each_in_turn(struct __test_metadata *_metadata, int cmd, int flags, pid_t pid)
{
	struct inbox whole, inbox;
	int errors = 0;

	ASSERT_FALSE(exchange_failing(1000000, cmd, flags, pid, &whole));
	ASSERT_EQ(0, whole.error);
	for (int nth = 1; exchange_failing(nth, cmd, flags, pid, &inbox); nth++) {
		errors += !!inbox.error;
		if (inbox.error)
			continue;
		EXPECT_EQ(1, inbox.ended);
		EXPECT_EQ(whole.messages[cmd], inbox.messages[cmd]);
	}
	EXPECT_LT(0, errors);
}

TEST_F(abuse, each_failed_allocation_gives_an_error_or_the_whole_answer)
{
	struct heap others[NR_HEAPS];

	if (access(FAIL_NTH, W_OK))
		SKIP(return, "needs a kernel with fault injection");

	fail_each_in_turn(_metadata, KGC_CMD_GET, 0, getpid());
	fail_each_in_turn(_metadata, KGC_CMD_CENSUS, NLM_F_DUMP, getpid());
	fail_each_in_turn(_metadata, KGC_CMD_SUBSCRIBE, 0, getpid());
	fail_each_in_turn(_metadata, KGC_CMD_WALK, 0, getpid());
	fail_each_in_turn(_metadata, KGC_CMD_MODULE_GET, 0, 0);

	for (int i = 0; i < NR_HEAPS; i++)
		ASSERT_EQ(0, heap_create(&others[i], KGC_CHUNK_SIZE, 0));
	fail_each_in_turn(_metadata, KGC_CMD_GET, NLM_F_DUMP, 0);
	for (int i = 0; i < NR_HEAPS; i++)
		heap_destroy(&others[i]);

	EXPECT_EQ(0, kgc_heap_status(self->heap)->wanted & KGC_WANT_WALK);
	EXPECT_EQ(LIST_LENGTH, intact_nodes(self->heap, *self->list));
}

TEST_HARNESS_MAIN
