// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <errno.h>
#include <netlink/genl/ctrl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#include "channel.h"
#include "decode.h"
#include "json.h"
#include "output.h"

/* The kernel cuts this down to net.core.rmem_max. */
#define RECEIVE_BUFFER_BYTES (4 << 20)
#define DATAGRAM_BYTES (32 << 10)

static volatile sig_atomic_t interrupted;

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static void note_interrupt(int signal)
{
	interrupted = 1;
}

void catch_interrupts(void)
{
	const struct sigaction action = { .sa_handler = note_interrupt,
					  .sa_flags = SA_RESTART | SA_RESETHAND };

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

static int check(int result, const char *doing)
{
	if (result < 0)
		die(STATUS_FAILED, "cannot %s: %s", doing, nl_geterror(result));
	return result;
}

bool channel_try_open(struct channel *channel, struct target target)
{
	struct nl_sock *socket = nl_socket_alloc();
	const int on = 1;

	*channel = (struct channel){ .socket = socket, .target = target };
	check(socket ? genl_connect(socket) : -NLE_NOMEM, "open a netlink socket");
	channel->family = genl_ctrl_resolve(socket, KGC_FAMILY_NAME);
	if (channel->family == -NLE_OBJ_NOTFOUND) {
		channel_close(channel);
		return false;
	}
	check(channel->family, "look up the netlink family");

	check(nl_socket_set_buffer_size(socket, RECEIVE_BUFFER_BYTES, 0), "size the socket");
	nl_socket_set_msg_buf_size(socket, DATAGRAM_BYTES);
	nl_socket_enable_msg_peek(socket);
	nl_socket_disable_auto_ack(socket);
	/* Refusals then carry their reason straight after the header of the request. */
	setsockopt(nl_socket_get_fd(socket), SOL_NETLINK, NETLINK_EXT_ACK, &on, sizeof(on));
	setsockopt(nl_socket_get_fd(socket), SOL_NETLINK, NETLINK_CAP_ACK, &on, sizeof(on));
	return true;
}

void channel_open(struct channel *channel, struct target target)
{
	if (!channel_try_open(channel, target))
		die(STATUS_NO_MODULE, "the kgc module is not loaded; see 'kgcctl doctor'");
}

void channel_close(struct channel *channel)
{
	nl_socket_free(channel->socket);
	free(channel->buffer);
}

struct nl_msg *channel_request(struct channel *channel, enum kgc_cmd cmd, int flags)
{
	struct nl_msg *request = nlmsg_alloc();

	if (!request)
		die(STATUS_FAILED, "out of memory");
	/* A new message is a page long, so only a list of options can fill it. */
	genlmsg_put(request, NL_AUTO_PORT, NL_AUTO_SEQ, channel->family, 0, flags, cmd,
		    KGC_FAMILY_VERSION);
	if (cmd == KGC_CMD_CREDIT)
		return request;
	if (channel->target.pid)
		nla_put_u32(request, KGC_A_PID, channel->target.pid);
	if (channel->target.id)
		nla_put_u32(request, KGC_A_ID, channel->target.id);
	return request;
}

void channel_send(struct channel *channel, struct nl_msg *request)
{
	check(nl_send_auto(channel->socket, request), "send a request");
	nlmsg_free(request);
}

void channel_fail(const struct channel *channel, int error, const char *reason)
{
	uint32_t pid = channel->target.pid;

	reason = reason ?: strerror(error);
	switch (error) {
	case ESRCH:
		if (kill(pid, 0) && errno == ESRCH)
			die(STATUS_NO_HEAP, "there is no process %u", pid);
		if (channel->target.id)
			die(STATUS_NO_HEAP, "process %u has no heap %u", pid, channel->target.id);
		die(STATUS_NO_HEAP, "process %u has no heap in the kgc module", pid);
	case ENOTUNIQ:
		die(STATUS_USAGE,
		    "process %u has several heaps; pick one from 'kgcctl list' with --heap", pid);
	case ENODEV:
		die(STATUS_NO_MODULE, "the kgc module was unloaded");
	case EPERM:
		die(STATUS_DENIED, "process %u: permission denied: %s", pid, reason);
	case EBUSY:
	case EMFILE:
		die(STATUS_BUSY, "%s", reason);
	}
	die(STATUS_FAILED, "the module refused: %s", reason);
}

static void blame_subject(const struct channel *channel, uint32_t offset, const char *reason)
{
	for (const struct subject *subject = channel->subjects; subject && subject->text; subject++)
		if (subject->offset == offset)
			die(STATUS_USAGE, "%s: %s", subject->text, reason);
}

/* Both NLMSG_ERROR and NLMSG_DONE start with an error, which may be 0. */
static void check_end(const struct channel *channel, struct nlmsghdr *message)
{
	int header = message->nlmsg_type == NLMSG_ERROR ? sizeof(struct nlmsgerr) : sizeof(int);
	int error = -*(int *)nlmsg_data(message);
	struct nlattr *reason = NULL, *offset = NULL;

	if (!error)
		return;
	if (message->nlmsg_flags & NLM_F_ACK_TLVS) {
		reason = nlmsg_find_attr(message, header, NLMSGERR_ATTR_MSG);
		offset = nlmsg_find_attr(message, header, NLMSGERR_ATTR_OFFS);
	}
	if (reason && offset)
		blame_subject(channel, nla_get_u32(offset), nla_get_string(reason));
	channel_fail(channel, error, reason ? nla_get_string(reason) : NULL);
}

/* Signals are held between the test of the flag and the wait, or one could be missed. */
static enum event wait_readable(const struct channel *channel, uint64_t deadline_ns)
{
	struct pollfd fd = { .fd = nl_socket_get_fd(channel->socket), .events = POLLIN };
	sigset_t all, old;
	int ready = 0;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &old);
	for (uint64_t now; ready <= 0 && !interrupted && (now = now_ns()) < deadline_ns;) {
		const struct timespec left = { (deadline_ns - now) / NS_PER_SECOND,
					       (deadline_ns - now) % NS_PER_SECOND };

		ready = ppoll(&fd, 1, &left, &old);
	}
	sigprocmask(SIG_SETMASK, &old, NULL);

	if (ready > 0)
		return EVENT_MESSAGE;
	return interrupted ? EVENT_INTERRUPTED : EVENT_DEADLINE;
}

static enum event read_datagram(struct channel *channel, uint64_t deadline_ns)
{
	enum event event = wait_readable(channel, deadline_ns);
	struct sockaddr_nl sender;
	int length;

	if (event != EVENT_MESSAGE)
		return event;

	free(channel->buffer);
	channel->buffer = NULL;
	length = nl_recv(channel->socket, &sender, &channel->buffer, NULL);
	if (length == -NLE_NOMEM && errno == ENOBUFS)
		return EVENT_OVERRUN;
	check(length, "receive from the module");

	channel->next = (struct nlmsghdr *)channel->buffer;
	channel->left = sender.nl_pid ? 0 : length;
	return EVENT_MESSAGE;
}

enum event channel_next(struct channel *channel, uint64_t deadline_ns, struct nlmsghdr **message)
{
	while (!channel->next || !nlmsg_ok(channel->next, channel->left)) {
		enum event event = read_datagram(channel, deadline_ns);

		if (event != EVENT_MESSAGE)
			return event;
	}

	*message = channel->next;
	channel->next = nlmsg_next(channel->next, &channel->left);
	if ((*message)->nlmsg_type == channel->family)
		return EVENT_MESSAGE;
	check_end(channel, *message);
	return EVENT_END;
}

json_t *channel_call(struct channel *channel, struct nl_msg *request)
{
	json_t *answer = json_array();
	struct nlmsghdr *message;
	enum event event;

	channel_send(channel, request);
	while ((event = channel_next(channel, NO_DEADLINE, &message)) == EVENT_MESSAGE)
		json_array_append_new(answer, decode_message(message));
	if (event != EVENT_END)
		die(STATUS_FAILED, "the kernel had no memory for its answer");
	return answer;
}

static json_t *fetch(struct target target, int flags)
{
	struct channel channel;
	json_t *heaps;

	channel_open(&channel, target);
	heaps = channel_call(&channel, channel_request(&channel, KGC_CMD_GET, flags));
	channel_close(&channel);
	return heaps;
}

json_t *fetch_heap(struct target target)
{
	json_t *heaps = fetch(target, NLM_F_ACK);
	json_t *heap = json_incref(json_array_get(heaps, 0));

	json_decref(heaps);
	return heap;
}

json_t *fetch_heaps(void)
{
	return fetch((struct target){}, NLM_F_DUMP);
}

void die_unanswered(const struct args *args)
{
	const json_t *options = json_object_get(fetch_heap(args->target), "options");

	die(STATUS_TIMEOUT, "process %u did not answer within %s: %s", args->target.pid,
	    duration_text(args->timeout_ns).s,
	    flag_of(options, "attached") ?
		    "it is stopped or has disabled collection, or needs a longer --timeout" :
		    "an idle program answers only if it was started with 'kgcctl run --attach'");
}
