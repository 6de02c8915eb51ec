// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The life of requests and walks, with the test as both the heap's owner and its administrator. */
#include <kselftest_harness.h>

#include "lib/family.h"
#include "kernel/lib/client.h"

FIXTURE(request)
{
	struct heap heap;
	struct client client, other;
};

FIXTURE_SETUP(request)
{
	ASSERT_EQ(0, heap_create(&self->heap, KGC_CHUNK_SIZE, 0));
	self->client = client_open();
	self->other = client_open();
}

FIXTURE_TEARDOWN(request)
{
	client_close(&self->client);
	client_close(&self->other);
	heap_destroy(&self->heap);
}

static int collect(const struct client *client, enum kgc_pause_kind kind)
{
	return client_ask(client, KGC_CMD_COLLECT, getpid(), KGC_A_KIND, kind);
}

static int walk_into(const struct client *client, int fd)
{
	return client_ask(client, KGC_CMD_WALK, getpid(), KGC_A_PIPE, fd);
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
	ASSERT_EQ(0, client_walk(&self->client, getpid()));
	heap_destroy(&self->heap);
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
	EXPECT_EQ(EINVAL, client_ask(&self->client, KGC_CMD_WALK, getpid(), 0, 0));
	EXPECT_EQ(EBADF, walk_into(&self->client, -1));
	EXPECT_EQ(EBADF, walk_into(&self->client, self->client.pipe[0]));
	EXPECT_EQ(EBADF, walk_into(&self->client, nl_socket_get_fd(self->other.socket)));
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

TEST_F(request, walks_hand_over_their_pipes_in_turn)
{
	const struct client *clients[] = { &self->client, &self->other };
	char byte;

	ASSERT_EQ(0, client_walk(clients[0], getpid()));
	ASSERT_EQ(0, client_walk(clients[1], getpid()));
	for (int i = 0; i < 2; i++) {
		struct inbox inbox;
		int fd;

		EXPECT_EQ(KGC_WANT_WALK, self->heap.status->wanted);
		fd = heap_take_walk(&self->heap);
		inbox = client_drain(clients[i]);
		EXPECT_EQ(1, inbox.messages[KGC_CMD_DONE_NTF]);
		EXPECT_EQ(0, inbox.done_error);
		ASSERT_EQ(1, write(fd, "", 1));
		EXPECT_EQ(1, read(clients[i]->pipe[0], &byte, 1));
		close(fd);
		close(clients[i]->pipe[1]);
		EXPECT_EQ(0, read(clients[i]->pipe[0], &byte, 1));
	}
	EXPECT_EQ(0, self->heap.status->wanted);
	EXPECT_EQ(-ESRCH, heap_take_walk(&self->heap));
}

TEST_F(request, walk_tells_of_an_owner_with_no_descriptor_to_spare)
{
	ASSERT_EQ(0, client_walk(&self->client, getpid()));
	ASSERT_EQ(0, setrlimit(RLIMIT_NOFILE, &(struct rlimit){}));
	EXPECT_EQ(-EMFILE, heap_take_walk(&self->heap));
	EXPECT_EQ(EMFILE, client_drain(&self->client).done_error);
}

TEST_HARNESS_MAIN
