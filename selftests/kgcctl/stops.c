// SPDX-License-Identifier: GPL-2.0 OR MIT
/* KGC_IOC_STOPPED, with the test as both the heap's owner and its administrator. */
#include <kselftest_harness.h>

#include "lib/family.h"
#include "kernel/lib/client.h"

FIXTURE(stop)
{
	struct heap heap;
	struct client client;
};

FIXTURE_SETUP(stop)
{
	ASSERT_EQ(0, heap_create(&self->heap, KGC_CHUNK_SIZE, 0));
	self->client = client_open();
	ASSERT_EQ(0, client_ask(&self->client, KGC_CMD_SUBSCRIBE, getpid(), 0, 0));
}

FIXTURE_TEARDOWN(stop)
{
	client_close(&self->client);
	heap_destroy(&self->heap);
}

static int report(const struct heap *heap, uint32_t reason, uint32_t reserved)
{
	struct kgc_ioc_stopped arg = { .size = sizeof(arg),
				       .reason = reason,
				       .__reserved = reserved };

	return ioctl(heap->fd, KGC_IOC_STOPPED, &arg) ? errno : 0;
}

static int pauses_heard(const struct client *client)
{
	return client_drain(client).messages[KGC_CMD_PAUSE_NTF];
}

TEST_F(stop, with_bad_arguments_is_refused_and_promises_nothing)
{
	EXPECT_EQ(EOPNOTSUPP, report(&self->heap, KGC_NR_STOP_REASONS, 0));
	EXPECT_EQ(EOPNOTSUPP, report(&self->heap, KGC_STOP_PAUSE, 1));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
	EXPECT_EQ(1, pauses_heard(&self->client));
}

TEST_F(stop, releases_the_pause_that_waited_for_it)
{
	ASSERT_EQ(0, report(&self->heap, KGC_STOP_NONE, 0));
	ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
	EXPECT_EQ(0, pauses_heard(&self->client));
	ASSERT_EQ(0, report(&self->heap, KGC_STOP_PAUSE, 0));
	EXPECT_EQ(1, pauses_heard(&self->client));
}

TEST_F(stop, that_never_comes_loses_no_pause)
{
	ASSERT_EQ(0, report(&self->heap, KGC_STOP_NONE, 0));
	for (int i = 0; i < 3; i++)
		ASSERT_EQ(0, heap_pause(&self->heap, KGC_PAUSE_FULL));
	EXPECT_EQ(2, pauses_heard(&self->client));
	heap_destroy(&self->heap);
	EXPECT_EQ(1, pauses_heard(&self->client));
}

TEST_F(stop, that_is_no_pause_goes_only_to_those_who_asked)
{
	struct client curious = client_open();
	struct nl_msg *request = client_message(&curious, KGC_CMD_SUBSCRIBE, 0);

	nla_put_u32(request, KGC_A_PID, getpid());
	nla_put_flag(request, KGC_A_ALL_STOPS);
	ASSERT_EQ(0, client_send(&curious, request));
	ASSERT_EQ(0, report(&self->heap, KGC_STOP_WALK, 0));
	EXPECT_EQ(1, client_drain(&curious).messages[KGC_CMD_STOP_NTF]);
	EXPECT_EQ(0, client_drain(&self->client).messages[KGC_CMD_STOP_NTF]);
	client_close(&curious);
}

TEST_HARNESS_MAIN
