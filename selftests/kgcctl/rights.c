// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The finer points of who may see a heap. users.sh has the plain cases. */

#include <fcntl.h>
#include <kselftest_harness.h>
#include <linux/capability.h>
#include <netlink/genl/ctrl.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/family.h"
#include "lib/heap.h"

#define USER 61001

/* A heap of USER's, made with root's access to the device. The test is then root again. */
FIXTURE(rights)
{
	struct bare_heap heap;
};

FIXTURE_SETUP(rights)
{
	if (geteuid())
		SKIP(return, "needs root");
	ASSERT_EQ(0, seteuid(USER));
	setfsuid(0);
	ASSERT_EQ(0, bare_heap_create(&self->heap));
	ASSERT_EQ(0, seteuid(0));
}

FIXTURE_TEARDOWN(rights)
{
	bare_heap_destroy(&self->heap);
}

static int become(uid_t real, uid_t effective, uid_t saved)
{
	return setresuid(real, effective, saved) ?: prctl(PR_SET_DUMPABLE, 1);
}

static int look_at(pid_t pid)
{
	struct client client = client_open();
	int error = client_ask(&client, KGC_CMD_GET, pid, 0, 0);

	client_close(&client);
	return error;
}

/* Looks at this process from a child that has run @change. */
static int look_from_child(int (*change)(void))
{
	pid_t child = fork();
	int status = -1;

	if (!child)
		_exit(change() ? 255 : look_at(getppid()));
	waitpid(child, &status, 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST_F(rights, owner_sees_only_a_dumpable_process)
{
	ASSERT_EQ(0, become(USER, USER, USER));
	EXPECT_EQ(0, look_at(getpid()));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 0));
	EXPECT_EQ(EPERM, look_at(getpid()));
}

TEST_F(rights, walk_that_waits_ends_when_the_owner_becomes_undumpable)
{
	struct kgc_walk_record record = {};
	struct client client;
	struct inbox inbox;

	ASSERT_EQ(0, become(USER, USER, USER));
	client = client_open();
	ASSERT_EQ(0, client_ask(&client, KGC_CMD_WALK, getpid(), 0, 0));
	ASSERT_EQ(0, client_ask(&client, KGC_CMD_CREDIT, 0, KGC_A_CREDITS, 1));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 0));
	EXPECT_EQ(ESRCH, bare_heap_relay(&self->heap, &record, 1, KGC_RELAY_LAST));
	inbox = client_drain(&client);
	EXPECT_EQ(0, inbox.records);
	EXPECT_EQ(EPERM, inbox.done_error);
	client_close(&client);
}

TEST_F(rights, pause_is_not_described_once_the_owner_is_undumpable)
{
	struct kgc_ioc_pause pause = { .size = sizeof(pause), .kind = KGC_PAUSE_FULL };
	struct client client;

	ASSERT_EQ(0, become(USER, USER, USER));
	client = client_open();
	ASSERT_EQ(0, client_ask(&client, KGC_CMD_COLLECT, getpid(), KGC_A_KIND, KGC_PAUSE_FULL));
	ASSERT_EQ(0, prctl(PR_SET_DUMPABLE, 0));
	ASSERT_EQ(0, ioctl(self->heap.fd, KGC_IOC_PAUSE, &pause));
	EXPECT_EQ(EPERM, client_drain(&client).done_error);
	client_close(&client);
}

TEST_F(rights, process_that_can_become_another_user_is_hidden)
{
	ASSERT_EQ(0, become(USER, USER, USER + 1));
	EXPECT_EQ(EPERM, look_at(getpid()));
}

TEST_F(rights, heap_does_not_pass_to_the_user_that_its_process_becomes)
{
	ASSERT_EQ(0, become(USER + 1, USER + 1, USER + 1));
	EXPECT_EQ(EPERM, look_at(getpid()));
}

static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	return syscall(SYS_capset, &header, none);
}

TEST_F(rights, process_with_more_capabilities_is_hidden)
{
	ASSERT_EQ(0, prctl(PR_SET_KEEPCAPS, 1));
	ASSERT_EQ(0, become(USER, USER, USER));
	EXPECT_EQ(EPERM, look_from_child(drop_capabilities));
}

static int enter_user_namespace(void)
{
	return unshare(CLONE_NEWUSER);
}

TEST_F(rights, root_of_a_user_namespace_sees_nothing_outside)
{
	EXPECT_EQ(EPERM, look_from_child(enter_user_namespace));
}

TEST_F(rights, socket_has_the_rights_of_its_opener)
{
	struct client client;

	ASSERT_EQ(0, seteuid(USER + 1));
	client = client_open();
	ASSERT_EQ(0, seteuid(0));
	EXPECT_EQ(EPERM, client_ask(&client, KGC_CMD_GET, getpid(), 0, 0));
	client_close(&client);
}

/* A stopped, dumpable process of USER's, which has kept the heap of its undumpable past. */
static pid_t exec_with_heap(void)
{
	struct bare_heap heap;
	pid_t child = fork();
	int status;

	if (child)
		return waitpid(child, &status, WUNTRACED) > 0 && WIFSTOPPED(status) ? child : -1;
	if (seteuid(USER))
		_exit(1);
	setfsuid(0);
	if (!bare_heap_create(&heap) && !fcntl(heap.fd, F_SETFD, 0) && !become(USER, USER, USER) &&
	    !prctl(PR_SET_DUMPABLE, 0) && !prctl(PR_SET_PDEATHSIG, SIGKILL))
		execl("/bin/sh", "sh", "-c", "kill -STOP $$", NULL);
	_exit(1);
}

TEST_F(rights, exec_does_not_reveal_the_former_heap)
{
	struct client client;
	struct inbox inbox;

	ASSERT_LT(0, exec_with_heap());
	ASSERT_EQ(0, seteuid(USER));
	client = client_open();
	ASSERT_EQ(0, seteuid(0));
	ASSERT_EQ(0, client_send(&client, client_message(&client, KGC_CMD_GET, NLM_F_DUMP)));
	inbox = client_drain(&client);
	EXPECT_EQ(0, inbox.error);
	EXPECT_EQ(0, inbox.messages[KGC_CMD_GET]);
	client_close(&client);
}

TEST_F(rights, pid_does_not_name_the_heap_from_before_an_exec)
{
	pid_t child = exec_with_heap();

	ASSERT_LT(0, child);
	EXPECT_EQ(ESRCH, look_at(child));
}

TEST_F(rights, multicast_group_is_for_the_administrator)
{
	struct client client = client_open();
	int group = genl_ctrl_resolve_grp(client.socket, KGC_FAMILY_NAME, KGC_MCGRP_PAUSES);

	ASSERT_LT(0, group);
	ASSERT_EQ(0, seteuid(USER));
	EXPECT_EQ(-NLE_PERM, nl_socket_add_membership(client.socket, group));
	ASSERT_EQ(0, seteuid(0));
	EXPECT_EQ(0, nl_socket_add_membership(client.socket, group));
	client_close(&client);
}

TEST_HARNESS_MAIN
