// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The life of requests and walks, with the test as both the heap's owner and its administrator. */

#include <kselftest_harness.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <time.h>

#include "lib/family.h"
#include "lib/heap.h"

#define MESSAGE KGC_RECORDS_PER_CREDIT

static struct kgc_walk_record records[20 * MESSAGE];

FIXTURE(request)
{
	struct bare_heap heap;
	struct client client, other;
};

FIXTURE_SETUP(request)
{
	ASSERT_EQ(0, bare_heap_create(&self->heap));
	self->client = client_open();
	self->other = client_open();
}

FIXTURE_TEARDOWN(request)
{
	client_close(&self->client);
	client_close(&self->other);
	bare_heap_destroy(&self->heap);
}

static int collect(const struct client *client, enum kgc_pause_kind kind)
{
	return client_ask(client, KGC_CMD_COLLECT, getpid(), KGC_A_KIND, kind);
}

static int walk(const struct client *client)
{
	return client_ask(client, KGC_CMD_WALK, getpid(), 0, 0);
}

static int credit(const struct client *client, uint32_t credits)
{
	return client_ask(client, KGC_CMD_CREDIT, 0, KGC_A_CREDITS, credits);
}

TEST_F(request, is_withdrawn_when_its_last_sender_leaves)
{
	ASSERT_EQ(0, collect(&self->client, KGC_PAUSE_FULL));
	ASSERT_EQ(0, collect(&self->client, KGC_PAUSE_VERIFY));
	ASSERT_EQ(0, collect(&self->other, KGC_PAUSE_FULL));
	EXPECT_EQ(KGC_WANT_FULL | KGC_WANT_VERIFY, self->heap.status->wanted);
	client_close(&self->client);
	EXPECT_EQ(KGC_WANT_FULL, self->heap.status->wanted);
	client_close(&self->other);
	EXPECT_EQ(0, self->heap.status->wanted);
}

TEST_F(request, ends_with_its_heap)
{
	struct inbox inbox;

	ASSERT_EQ(0, collect(&self->client, KGC_PAUSE_YOUNG));
	ASSERT_EQ(0, walk(&self->client));
	bare_heap_destroy(&self->heap);
	inbox = client_drain(&self->client);
	EXPECT_EQ(2, inbox.messages[KGC_CMD_DONE_NTF]);
	EXPECT_EQ(ESRCH, inbox.done_error);
}

TEST_F(request, with_bad_arguments_is_refused)
{
	EXPECT_EQ(EINVAL, collect(&self->client, KGC_PAUSE_AUTO));
	EXPECT_EQ(EINVAL, collect(&self->client, KGC_PAUSE_REMARK));
	EXPECT_EQ(EINVAL, collect(&self->client, KGC_NR_PAUSE_KINDS));
	EXPECT_EQ(EINVAL, client_ask(&self->client, KGC_CMD_COLLECT, getpid(), 0, 0));
	EXPECT_EQ(EINVAL, client_ask(&self->client, KGC_CMD_SET, getpid(), 0, 0));
	EXPECT_EQ(EINVAL, client_ask(&self->client, KGC_CMD_GET, 0, 0, 0));
	EXPECT_EQ(EINVAL, client_ask(&self->client, KGC_CMD_CREDIT, 0, 0, 0));
	EXPECT_EQ(ERANGE, credit(&self->client, KGC_MAX_CREDITS + 1));
	EXPECT_EQ(ESRCH, client_ask(&self->client, KGC_CMD_GET, getpid(), KGC_A_ID, UINT32_MAX));
	EXPECT_EQ(0, self->heap.status->wanted);
}

TEST_F(request, count_is_limited_for_each_user)
{
	for (int i = 0; i < KGC_MAX_REQUESTS; i++)
		ASSERT_EQ(0, client_ask(&self->client, KGC_CMD_SUBSCRIBE, 0, 0, 0));
	EXPECT_EQ(EMFILE, collect(&self->other, KGC_PAUSE_FULL));
	client_close(&self->client);
	EXPECT_EQ(0, collect(&self->other, KGC_PAUSE_FULL));
}

TEST_F(request, dump_takes_no_pid)
{
	struct nl_msg *message = client_message(&self->client, KGC_CMD_GET, NLM_F_DUMP);

	ASSERT_EQ(0, nla_put_u32(message, KGC_A_PID, getpid()));
	ASSERT_EQ(0, client_send(&self->client, message));
	EXPECT_EQ(EINVAL, client_drain(&self->client).error);
}

TEST_F(request, socket_walks_one_heap_at_a_time)
{
	struct bare_heap heap;
	int status;
	pid_t child = fork();

	if (!child)
		_exit(prctl(PR_SET_PDEATHSIG, SIGKILL) || bare_heap_create(&heap) ||
		      raise(SIGSTOP));
	ASSERT_EQ(child, waitpid(child, &status, WUNTRACED));
	ASSERT_EQ(0, walk(&self->client));
	EXPECT_EQ(EBUSY, client_ask(&self->client, KGC_CMD_WALK, child, 0, 0));
	EXPECT_EQ(0, client_ask(&self->other, KGC_CMD_WALK, child, 0, 0));
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

TEST_F(request, walk_delivers_every_record)
{
	struct inbox inbox;

	ASSERT_EQ(0, walk(&self->client));
	EXPECT_EQ(EBUSY, walk(&self->other));
	ASSERT_EQ(0, credit(&self->client, 3));
	EXPECT_EQ(0, bare_heap_relay(&self->heap, records, MESSAGE + 1, 0));
	EXPECT_EQ(0, self->heap.status->wanted);
	EXPECT_EQ(0, bare_heap_relay(&self->heap, records, 7, KGC_RELAY_LAST));

	inbox = client_drain(&self->client);
	EXPECT_EQ(MESSAGE + 8, inbox.records);
	EXPECT_EQ(1, inbox.messages[KGC_CMD_DONE_NTF]);
	EXPECT_EQ(0, inbox.done_error);
}

TEST_F(request, relay_refuses_bad_calls)
{
	EXPECT_EQ(ESRCH, bare_heap_relay(&self->heap, records, 1, 0));
	EXPECT_EQ(ESRCH, bare_heap_relay(&self->heap, NULL, 0, KGC_RELAY_LAST));
	ASSERT_EQ(0, walk(&self->client));
	EXPECT_EQ(EOPNOTSUPP, bare_heap_relay(&self->heap, records, 1, 0x80));
	EXPECT_EQ(EFAULT, bare_heap_relay(&self->heap, NULL, SIZE_MAX, 0));
	EXPECT_EQ(EFAULT, client_drain(&self->client).done_error);
}

TEST_F(request, later_walker_gets_no_half_walk)
{
	ASSERT_EQ(0, walk(&self->client));
	ASSERT_EQ(0, credit(&self->client, 2));
	ASSERT_EQ(0, bare_heap_relay(&self->heap, records, 1, 0));
	client_close(&self->client);

	ASSERT_EQ(0, walk(&self->other));
	ASSERT_EQ(0, credit(&self->other, 2));
	EXPECT_EQ(ESRCH, bare_heap_relay(&self->heap, records, 1, KGC_RELAY_LAST));
	EXPECT_EQ(KGC_WANT_WALK, self->heap.status->wanted);
	EXPECT_EQ(0, bare_heap_relay(&self->heap, records, 5, KGC_RELAY_LAST));
	EXPECT_EQ(5, client_drain(&self->other).records);
}

TEST_F(request, walk_cannot_overfill_the_socket)
{
	struct inbox inbox;

	ASSERT_EQ(0, nl_socket_set_buffer_size(self->client.socket, 64 << 10, 0));
	ASSERT_EQ(0, walk(&self->client));
	ASSERT_EQ(0, credit(&self->client, KGC_MAX_CREDITS));
	EXPECT_EQ(ESRCH, bare_heap_relay(&self->heap, records, ARRAY_SIZE(records), 0));
	inbox = client_drain(&self->client);
	EXPECT_EQ(ENOBUFS, inbox.error);
	EXPECT_GE(5 * MESSAGE, inbox.records);
}

TEST_F_TIMEOUT(request, stalled_reader_releases_the_program, 30)
{
	time_t start = time(NULL);

	ASSERT_EQ(0, walk(&self->client));
	/* Nobody else's credits count. */
	ASSERT_EQ(0, credit(&self->other, 1));
	EXPECT_EQ(ESRCH, bare_heap_relay(&self->heap, records, 1, 0));
	EXPECT_GE(10, time(NULL) - start);
	EXPECT_EQ(ETIMEDOUT, client_drain(&self->client).done_error);
}

static void *trickle(void *client)
{
	for (;;) {
		sleep(1);
		credit(client, 1);
	}
	return NULL;
}

TEST_F(request, trickling_reader_releases_the_program)
{
	pthread_t reader;

	ASSERT_EQ(0, walk(&self->client));
	ASSERT_EQ(0, pthread_create(&reader, NULL, trickle, &self->client));
	EXPECT_EQ(ESRCH, bare_heap_relay(&self->heap, records, ARRAY_SIZE(records), 0));
	pthread_cancel(reader);
	pthread_join(reader, NULL);
}

TEST_HARNESS_MAIN
