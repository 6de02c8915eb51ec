// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netlink/genl/ctrl.h>
#include <unistd.h>

#include "family.h"

struct client client_open(void)
{
	struct client client = { .socket = nl_socket_alloc() };

	if (!client.socket || genl_connect(client.socket) || pipe2(client.pipe, O_NONBLOCK) ||
	    nl_socket_set_buffer_size(client.socket, 1 << 20, 0))
		errx(1, "cannot open a netlink socket");
	client.family = genl_ctrl_resolve(client.socket, KGC_FAMILY_NAME);
	if (client.family < 0)
		errx(1, "the kgc family is missing");
	return client;
}

void client_close(struct client *client)
{
	if (!client->socket)
		return;
	close(client->pipe[0]);
	close(client->pipe[1]);
	nl_socket_free(client->socket);
	client->socket = NULL;
}

struct nl_msg *client_message(const struct client *client, int cmd, int flags)
{
	struct nl_msg *message = nlmsg_alloc();

	if (!message)
		errx(1, "out of memory");
	genlmsg_put(message, NL_AUTO_PORT, NL_AUTO_SEQ, client->family, 0, flags, cmd,
		    KGC_FAMILY_VERSION);
	return message;
}

int client_send(const struct client *client, struct nl_msg *message)
{
	int error = nl_send_auto(client->socket, message) < 0 ? errno : 0;

	nlmsg_free(message);
	return error;
}

static void sort_message(struct inbox *inbox, struct nlmsghdr *message)
{
	struct nlattr *attr;

	if (message->nlmsg_type == NLMSG_ERROR || message->nlmsg_type == NLMSG_DONE) {
		inbox->error = inbox->error ?: -*(int *)nlmsg_data(message);
		inbox->ended++;
		return;
	}

	inbox->messages[genlmsg_hdr(message)->cmd]++;
	attr = nlmsg_find_attr(message, GENL_HDRLEN, KGC_A_ERROR);
	if (genlmsg_hdr(message)->cmd == KGC_CMD_DONE_NTF)
		inbox->done_error = attr ? nla_get_u32(attr) : 0;
}

struct inbox client_drain(const struct client *client)
{
	static __thread uint32_t buffer[16 << 10];
	struct inbox inbox = {};

	for (;;) {
		int left = recv(nl_socket_get_fd(client->socket), buffer, sizeof(buffer),
				MSG_DONTWAIT);
		struct nlmsghdr *message = (struct nlmsghdr *)buffer;

		if (left < 0 && errno == EAGAIN)
			return inbox;
		if (left < 0)
			inbox.error = errno;
		for (; nlmsg_ok(message, left); message = nlmsg_next(message, &left))
			sort_message(&inbox, message);
	}
}

int client_ask(const struct client *client, int cmd, pid_t pid, int type, uint32_t value)
{
	struct nl_msg *message = client_message(client, cmd,
						cmd == KGC_CMD_CENSUS ? NLM_F_DUMP : 0);

	if (pid)
		nla_put_u32(message, KGC_A_PID, pid);
	if (type)
		nla_put_u32(message, type, value);
	return client_send(client, message) ?: client_drain(client).error;
}

int client_walk(const struct client *client, pid_t pid)
{
	return client_ask(client, KGC_CMD_WALK, pid, KGC_A_PIPE, client->pipe[1]);
}
