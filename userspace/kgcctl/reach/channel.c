// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <errno.h>
#include <netlink/genl/ctrl.h>
#include <signal.h>
#include <string.h>

#include "kgcctl/reach/channel.h"
#include "kgcctl/reach/reach.h"

/* The kernel cuts this down to net.core.rmem_max. */
#define RECEIVE_BUFFER_BYTES (4 << 20)
#define DATAGRAM_BYTES (32 << 10)

static int check(int result, const char *doing)
{
	if (result < 0)
		die(STATUS_FAILED, "cannot %s: %s", doing, nl_geterror(result));
	return result;
}

static bool connect_family(struct channel *channel, struct target target)
{
	struct nl_sock *socket = nl_socket_alloc();
	const int on = 1;

	*channel = (struct channel){ .socket = socket, .target = target };
	check(socket ? 0 : -NLE_NOMEM, "open a netlink socket");
	/* A sandbox that has no netlink has no module either, as far as we can tell. */
	channel->family = genl_connect(socket) ? -NLE_OBJ_NOTFOUND :
						 genl_ctrl_resolve(socket, KGC_FAMILY_NAME);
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

json_t *module_facts(void)
{
	static json_t *facts;
	struct channel channel;

	if (facts || !connect_family(&channel, (struct target){}))
		return facts;
	facts = json_array_get(
		channel_call(&channel, channel_request(&channel, KGC_CMD_MODULE_GET, NLM_F_ACK)),
		0);
	channel_close(&channel);
	return facts;
}

const char *module_mismatch(void)
{
	static char text[96];
	unsigned int abi = module_facts() ? number_of(module_facts(), "abi") ?: 1 : KGC_ABI;

	snprintf(text, sizeof(text), "the kgc module has ABI %u and this kgcctl has ABI %u", abi,
		 KGC_ABI);
	return abi == KGC_ABI ? NULL : text;
}

bool channel_try_open(struct channel *channel, struct target target)
{
	static bool told;

	if (!module_mismatch())
		return connect_family(channel, target);
	if (!told)
		say("%s, so the module's heaps are left out", module_mismatch());
	told = true;
	return false;
}

void channel_open(struct channel *channel, struct target target)
{
	if (module_mismatch())
		die(STATUS_FAILED, "%s", module_mismatch());
	if (!connect_family(channel, target))
		die_refused(target, ESRCH, NULL);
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

void die_refused(struct target target, int error, const char *reason)
{
	uint32_t pid = target.pid;

	reason = reason ?: strerror(error);
	switch (error) {
	case ESRCH:
		if (kill(pid, 0) && errno == ESRCH)
			die(STATUS_NO_HEAP, "there is no process %u", pid);
		if (target.id)
			die(STATUS_NO_HEAP, "process %u has no heap %u", pid, target.id);
		die(STATUS_NO_HEAP, "process %u has no heap of kgc's", pid);
	case ENOTUNIQ:
		die(STATUS_USAGE,
		    "process %u has several heaps; pick one from 'kgcctl list' with --heap", pid);
	case ENODEV:
		die(STATUS_NO_MODULE, "the kgc module was unloaded");
	case EACCES:
		if (yama_remedy())
			die(STATUS_DENIED,
			    "process %u: permission denied: Yama keeps you from tracing it; %s",
			    pid, yama_remedy());
		/* fallthrough */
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
	die_refused(channel->target, error, reason ? nla_get_string(reason) : NULL);
}

static enum event read_datagram(struct channel *channel, uint64_t deadline_ns)
{
	enum event event = wait_readable(nl_socket_get_fd(channel->socket), deadline_ns);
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
