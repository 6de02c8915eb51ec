/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A client of the netlink family that can also misuse it. Errors are positive errno values. */
#ifndef KGCCTL_TEST_FAMILY_H
#define KGCCTL_TEST_FAMILY_H

#include <kgc/netlink.h>
#include <netlink/genl/genl.h>

struct client {
	struct nl_sock *socket;
	int family;
	int pipe[2]; /* for walks */
};

/* What client_drain() found in the socket. */
struct inbox {
	int error; /* of a refusal, a dump, or a read */
	int ended; /* acknowledgements, refusals and ends of dumps */
	int messages[KGC_CMD_STOP_NTF + 1];
	int done_error; /* of the last KGC_CMD_DONE_NTF */
};

/* Aborts if the module is not there. */
struct client client_open(void);
void client_close(struct client *client);
struct nl_msg *client_message(const struct client *client, int cmd, int flags);
/* Frees @message. */
int client_send(const struct client *client, struct nl_msg *message);
/* Never waits: the module has queued its answer by the time that a request has been sent. */
struct inbox client_drain(const struct client *client);

/* Sends @cmd about the heap of @pid, unless that is 0, and with @type set, unless that is 0. */
int client_ask(const struct client *client, int cmd, pid_t pid, int type, uint32_t value);
int client_walk(const struct client *client, pid_t pid);

#endif
