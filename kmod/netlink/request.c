// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Requests that outlive their message. A handler that waited for a pause would hold up every
 * generic netlink family on the machine, so each is acknowledged at once and answered by a
 * notification. Closing the socket withdraws it.
 */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/notifier.h>
#include <net/sock.h>

#include "netlink/netlink.h"

/**
 * struct kgc_request - something that a socket will be sent later
 * @node: in the list of all requests
 * @sk: the socket, with a reference
 * @viewer: its user
 * @os: the heap, whose end also ends the request; NULL for a subscription to every heap
 * @who: its owner when the request was made
 * @want: the KGC_WANT_* bit to be served, or 0 for a subscription
 * @timeline: a subscription includes each worker's phases
 * @all_stops: and the stops that are no pause
 * @in_place: a walk is not to be left to a child
 * @pipe: where it is to be written, with a reference
 */
struct kgc_request {
	struct list_head node;
	struct sock *sk;
	struct kgc_viewer viewer;
	struct kgc_os *os;
	struct kgc_identity who;
	u32 want;
	bool timeline;
	bool all_stops;
	bool in_place;
	struct file *pipe;
};

DEFINE_MUTEX(kgc_requests_lock);
static LIST_HEAD(requests);

/*
 * Takes @skb, which may be NULL. genlmsg_unicast() would find the socket by its port, which another
 * user can bind as soon as it is closed, and before we hear of that.
 */
static void request_send(struct kgc_request *request, struct sk_buff *skb)
{
	if (skb && !sock_queue_rcv_skb(request->sk, skb))
		return;

	kfree_skb(skb);
	WRITE_ONCE(request->sk->sk_err, ENOBUFS);
	sk_error_report(request->sk);
}

static void request_free(struct kgc_request *request)
{
	kgc_viewer_destroy(&request->viewer);
	if (request->pipe)
		fput(request->pipe);
	sock_put(request->sk);
	kfree(request);
}

static void request_remove(struct kgc_request *request)
{
	lockdep_assert_held(&kgc_requests_lock);

	list_del(&request->node);
	request_free(request);
}

static void request_answer(struct kgc_request *request, const struct kgc_outcome *outcome)
{
	request_send(request, kgc_outcome_message(KGC_CMD_DONE_NTF, &request->who, outcome, false));
}

static void request_finish(struct kgc_request *request, const struct kgc_outcome *outcome)
{
	request_answer(request, outcome);
	request_remove(request);
}

static void request_withdraw(struct kgc_request *request)
{
	struct kgc_os *os = request->os;
	struct kgc_request *other;
	u32 want = request->want;

	request_remove(request);
	list_for_each_entry(other, &requests, node)
		if (other->os == os)
			want &= ~other->want;
	if (want)
		kgc_gc_unwant(os->gc, want);
}

static int request_admit(struct kgc_request *request, struct netlink_ext_ack *extack)
{
	struct kgc_request *other;
	unsigned int count = 0;

	list_for_each_entry(other, &requests, node)
		count += uid_eq(other->viewer.opener.cred->euid, request->viewer.opener.cred->euid);
	if (count >= KGC_MAX_REQUESTS) {
		NL_SET_ERR_MSG(extack, "this user has too many subscriptions and open requests");
		return -EMFILE;
	}

	list_add_tail(&request->node, &requests);
	if (request->want)
		kgc_gc_want(request->os->gc, request->want);
	return 0;
}

/* The sender may be a set-user-ID program, whose own pipes the socket's opener must not give away. */
static int request_hold_pipe(struct kgc_request *request, struct genl_info *info)
{
	struct file *pipe;

	if (GENL_REQ_ATTR_CHECK(info, KGC_A_PIPE))
		return -EINVAL;
	pipe = fget(nla_get_u32(info->attrs[KGC_A_PIPE]));
	request->pipe = pipe;
	request->in_place = nla_get_flag(info->attrs[KGC_A_IN_PLACE]);
	if (pipe && S_ISFIFO(file_inode(pipe)->i_mode) && pipe->f_mode & FMODE_WRITE &&
	    pipe->f_cred == request->viewer.opener.cred)
		return 0;
	NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[KGC_A_PIPE],
			    "not the writing end of a pipe that the socket's opener made");
	return -EBADF;
}

static int request_add(struct sk_buff *skb, struct genl_info *info, u32 want)
{
	struct kgc_request *request;
	struct kgc_os *os = NULL;
	int err;

	request = kzalloc(sizeof(*request), GFP_KERNEL_ACCOUNT);
	if (!request)
		return -ENOMEM;
	request->sk = NETLINK_CB(skb).sk;
	sock_hold(request->sk);
	kgc_viewer_init(&request->viewer, skb, want ? KGC_RIGHT_ATTACH : KGC_RIGHT_READ);
	request->want = want;
	if (!want) {
		request->timeline = nla_get_flag(info->attrs[KGC_A_TIMELINE]);
		request->all_stops = nla_get_flag(info->attrs[KGC_A_ALL_STOPS]);
	}

	if (want || info->attrs[KGC_A_ID] || info->attrs[KGC_A_PID]) {
		os = kgc_viewer_find(&request->viewer, info->nlhdr, &request->who, info->extack);
		if (IS_ERR(os)) {
			request_free(request);
			return PTR_ERR(os);
		}
		request->os = os;
	}

	err = want == KGC_WANT_WALK ? request_hold_pipe(request, info) : 0;
	if (!err) {
		mutex_lock(&kgc_requests_lock);
		err = request_admit(request, info->extack);
		mutex_unlock(&kgc_requests_lock);
	}
	if (err)
		request_free(request);
	if (os)
		kgc_heap_put(os);
	return err;
}

int kgc_subscribe_doit(struct sk_buff *skb, struct genl_info *info)
{
	return request_add(skb, info, 0);
}

int kgc_collect_doit(struct sk_buff *skb, struct genl_info *info)
{
	static const u32 wants[KGC_PAUSE_VERIFY + 1] = {
		[KGC_PAUSE_YOUNG] = KGC_WANT_YOUNG,
		[KGC_PAUSE_FULL] = KGC_WANT_FULL,
		[KGC_PAUSE_CONCURRENT_START] = KGC_WANT_CYCLE,
		[KGC_PAUSE_VERIFY] = KGC_WANT_VERIFY,
	};
	u32 kind;

	if (GENL_REQ_ATTR_CHECK(info, KGC_A_KIND))
		return -EINVAL;
	kind = nla_get_u32(info->attrs[KGC_A_KIND]);
	if (kind >= ARRAY_SIZE(wants) || !wants[kind]) {
		NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[KGC_A_KIND],
				    "a pause of this kind cannot be asked for");
		return -EINVAL;
	}
	return request_add(skb, info, wants[kind]);
}

int kgc_walk_doit(struct sk_buff *skb, struct genl_info *info)
{
	return request_add(skb, info, KGC_WANT_WALK);
}

static int request_hand_over(struct kgc_request *request, struct kgc_ioc_take_walk *arg,
			     struct file **pipe)
{
	struct kgc_identity who;
	/* The owner may have changed its credentials since it was asked. */
	int err = kgc_viewer_recheck(&request->viewer, request->os, &who);
	int fd = err ?: get_unused_fd_flags(O_CLOEXEC);

	if (fd >= 0) {
		arg->out_fd = fd;
		arg->out_flags = request->in_place ? KGC_TAKE_OUT_IN_PLACE : 0;
		*pipe = get_file(request->pipe);
	}
	request_answer(request, &(struct kgc_outcome){ .error = min(fd, 0) });
	request_withdraw(request);
	return err ? -ESRCH : min(fd, 0);
}

int kgc_requests_take_walk(struct kgc_os *os, struct kgc_ioc_take_walk *arg, struct file **pipe)
{
	struct kgc_request *request;
	int err = -ESRCH;

	arg->out_fd = -1;
	arg->out_flags = 0;
	if (arg->__reserved)
		return -EOPNOTSUPP;

	mutex_lock(&kgc_requests_lock);
	list_for_each_entry(request, &requests, node) {
		if (request->os == os && request->pipe) {
			err = request_hand_over(request, arg, pipe);
			break;
		}
	}
	mutex_unlock(&kgc_requests_lock);
	return err;
}

/* Rights are checked for each event, because the owner may have changed its credentials. */
static void request_notify(struct kgc_request *request, struct kgc_os *os,
			   const struct kgc_outcome *outcome)
{
	u8 cmd = outcome->report ? KGC_CMD_PAUSE_NTF : KGC_CMD_STOP_NTF;
	struct kgc_identity who;
	int err = kgc_viewer_recheck(&request->viewer, os, &who);

	if (request->want)
		request_finish(request, err ? &(struct kgc_outcome){ .error = err } : outcome);
	else if (!err)
		request_send(request, kgc_outcome_message(cmd, &who, outcome, request->timeline));
	else if (err == -ENOMEM)
		request_send(request, NULL);
}

/* A request is listed before its bit is set, so no pause that served one finds none. */
bool kgc_requests_any(void)
{
	return !list_empty(&requests);
}

static bool request_concerns(const struct kgc_request *request, const struct kgc_report *report)
{
	if (!report)
		return request->all_stops;
	return !request->want || request->want & report->served;
}

void kgc_requests_announce(struct kgc_os *os, const struct kgc_outcome *outcome)
{
	struct kgc_request *request, *next;

	if (!kgc_requests_any())
		return;

	mutex_lock(&kgc_requests_lock);
	list_for_each_entry_safe(request, next, &requests, node) {
		if (request->os && request->os != os)
			continue;
		if (request_concerns(request, outcome->report))
			request_notify(request, os, outcome);
	}
	mutex_unlock(&kgc_requests_lock);
}

static void requests_fail(struct kgc_os *os, int error)
{
	const struct kgc_outcome outcome = { .error = error };
	struct kgc_request *request, *next;

	mutex_lock(&kgc_requests_lock);
	list_for_each_entry_safe(request, next, &requests, node) {
		if (request->os == os)
			request_finish(request, &outcome);
		else if (os)
			kgc_viewer_forget(&request->viewer, os->id);
	}
	mutex_unlock(&kgc_requests_lock);
}

void kgc_requests_heap_gone(struct kgc_os *os)
{
	requests_fail(os, -ESRCH);
}

static int socket_closed(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *notify = data;
	struct kgc_request *request, *next;

	if (event != NETLINK_URELEASE || notify->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;

	mutex_lock(&kgc_requests_lock);
	list_for_each_entry_safe(request, next, &requests, node)
		if (sock_flag(request->sk, SOCK_DEAD))
			request_withdraw(request);
	mutex_unlock(&kgc_requests_lock);
	return NOTIFY_OK;
}

static struct notifier_block socket_notifier = { .notifier_call = socket_closed };

int kgc_requests_init(void)
{
	return netlink_register_notifier(&socket_notifier);
}

/* Every heap is gone by now, which leaves the subscriptions to all of them. */
void kgc_requests_exit(void)
{
	netlink_unregister_notifier(&socket_notifier);
	requests_fail(NULL, -ENODEV);
}
