// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Who may see a heap. Its figures give away addresses and its options steer the program, so the
 * rule follows the one for reading /proc/PID/maps.
 */
#include <linux/cred.h>
#include <linux/pid_namespace.h>
#include <linux/sched/signal.h>
#include <linux/user_namespace.h>
#include <net/sock.h>

#include "compat.h"
#include "netlink/netlink.h"

/* The opener counts, not the sender, which could be a set-user-ID program writing to its stdout. */
void kgc_viewer_init(struct kgc_viewer *viewer, const struct sk_buff *request)
{
	const struct file *file = NETLINK_CB(request).sk->sk_socket->file;

	viewer->cred = get_cred(file->f_cred);
	viewer->pid_ns = get_pid_ns(task_active_pid_ns(current));
	viewer->privileged = cap_raised(viewer->cred->cap_effective, CAP_SYS_PTRACE) &&
			     file_ns_capable(file, viewer->cred->user_ns, CAP_SYS_PTRACE);
}

void kgc_viewer_destroy(struct kgc_viewer *viewer)
{
	put_pid_ns(viewer->pid_ns);
	put_cred(viewer->cred);
}

static bool ns_contains(const struct user_namespace *outer, const struct user_namespace *ns)
{
	while (ns && ns != outer)
		ns = ns->parent;
	return ns;
}

static bool is_same_user(const struct cred *viewer, const struct cred *owner)
{
	return uid_eq(viewer->euid, owner->uid) && uid_eq(viewer->euid, owner->euid) &&
	       uid_eq(viewer->euid, owner->suid) &&
	       (viewer->user_ns != owner->user_ns ||
		cap_issubset(owner->cap_permitted, viewer->cap_permitted));
}

static bool may_see_task(const struct kgc_viewer *viewer, struct kgc_os *os,
			 struct task_struct *task)
{
	if (!ns_contains(viewer->cred->user_ns, kgc_task_exec_ns(task)))
		return false;
	if (viewer->privileged)
		return true;
	return uid_eq(viewer->cred->euid, os->uid) &&
	       is_same_user(viewer->cred, __task_cred(task)) && kgc_task_is_dumpable(task);
}

/* Returns -ESRCH after an exit or an exec: the next program's rights say nothing of this heap. */
static int check_access(const struct kgc_viewer *viewer, struct kgc_os *os)
{
	struct task_struct *leader, *task;
	int err = -ESRCH;

	if (viewer->privileged && viewer->cred->user_ns == &init_user_ns)
		return 0;

	rcu_read_lock();
	leader = pid_task(os->pid, PIDTYPE_TGID);
	if (!leader)
		goto unlock;
	/* The leader may have exited and left the other threads running. */
	for_each_thread(leader, task) {
		task_lock(task);
		if (task->mm == os->mm)
			err = may_see_task(viewer, os, task) ? 0 : -EPERM;
		task_unlock(task);
		if (err != -ESRCH)
			break;
	}
unlock:
	rcu_read_unlock();
	return err;
}

int kgc_viewer_identify(const struct kgc_viewer *viewer, struct kgc_os *os,
			struct kgc_identity *who)
{
	who->id = os->id;
	who->pid = pid_nr_ns(os->pid, viewer ? viewer->pid_ns : &init_pid_ns);
	who->uid = from_kuid_munged(viewer ? viewer->cred->user_ns : &init_user_ns, os->uid);
	strscpy(who->comm, os->comm, sizeof(who->comm));

	if (!who->pid)
		return -ESRCH;
	return viewer ? check_access(viewer, os) : 0;
}

static struct kgc_os *find_by_pid(const struct pid *pid)
{
	struct kgc_os *os, *found = NULL;

	for (u32 id = 1; id && (os = kgc_heap_find_from(id)); cond_resched()) {
		id = os->id + 1;
		/* A descriptor can keep the heap of a program that the process ran earlier. */
		if (os->pid != pid || !atomic_read(&os->mm->mm_users)) {
			kgc_heap_put(os);
			continue;
		}
		if (found) {
			kgc_heap_put(os);
			kgc_heap_put(found);
			return ERR_PTR(-ENOTUNIQ);
		}
		found = os;
	}
	return found;
}

static struct kgc_os *find_by_attrs(const struct nlattr *id, const struct nlattr *nr)
{
	struct pid *pid = nr ? find_get_pid(nla_get_u32(nr)) : NULL;
	struct kgc_os *os = id ? kgc_heap_find(nla_get_u32(id)) : find_by_pid(pid);

	if (id && os && nr && os->pid != pid) {
		kgc_heap_put(os);
		os = NULL;
	}
	put_pid(pid);
	return os ?: ERR_PTR(-ESRCH);
}

struct kgc_os *kgc_viewer_find(const struct kgc_viewer *viewer, const struct nlmsghdr *request,
			       struct kgc_identity *who, struct netlink_ext_ack *extack)
{
	const struct nlattr *id = nlmsg_find_attr(request, GENL_HDRLEN, KGC_A_ID);
	const struct nlattr *pid = nlmsg_find_attr(request, GENL_HDRLEN, KGC_A_PID);
	struct kgc_os *os;
	int err;

	if (!id && !pid) {
		NL_SET_ERR_MSG(extack, "name a heap by its id or its owner's pid");
		return ERR_PTR(-EINVAL);
	}

	os = find_by_attrs(id, pid);
	err = PTR_ERR_OR_ZERO(os);
	if (!err) {
		err = kgc_viewer_identify(viewer, os, who);
		if (!err)
			return os;
		kgc_heap_put(os);
	}

	if (err == -ENOTUNIQ)
		NL_SET_ERR_MSG(extack, "the process has several heaps");
	else if (err == -EPERM)
		NL_SET_ERR_MSG(extack, "the process is another user's, or is not dumpable");
	else
		NL_SET_ERR_MSG(extack, "no such heap");
	return ERR_PTR(err);
}
