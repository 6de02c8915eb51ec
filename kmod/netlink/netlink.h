/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the files of the netlink family share. uapi/kgc.yaml says what each message means. */
#ifndef KGC_NETLINK_H
#define KGC_NETLINK_H

#include <kgc/netlink.h>
#include <linux/xarray.h>
#include <net/genetlink.h>

#include "base/os.h"
#include "gc/gc.h"

extern struct genl_family kgc_family;

/* ptrace's two modes. */
enum kgc_right {
	KGC_RIGHT_READ,
	KGC_RIGHT_ATTACH,
};

/*
 * Whether the caller has @right to @task. -EPERM says that it may not even read, -EACCES that it may
 * only read, and -ESRCH that the task has left @mm.
 */
int kgc_ptrace_check(struct task_struct *task, struct mm_struct *mm, enum kgc_right right);
/* The same for an unrelated process with @cred. It waits for a work item. */
int kgc_ptrace_check_for(const struct cred *cred, struct task_struct *task, struct mm_struct *mm,
			 enum kgc_right right);
int kgc_ptrace_init(void);
void kgc_ptrace_exit(void);

/* @privileged: it has CAP_SYS_PTRACE in its own user namespace. */
struct kgc_party {
	const struct cred *cred;
	bool privileged;
};

/**
 * struct kgc_viewer - who is asking
 * @sender: as it was when it sent the request
 * @opener: as it was when it opened the socket
 * @pid_ns: the namespace that process ids are given and taken in
 * @right: what the request needs
 * @verdicts: what the kernel said, by the heap's id
 */
struct kgc_viewer {
	struct kgc_party sender;
	struct kgc_party opener;
	struct pid_namespace *pid_ns;
	enum kgc_right right;
	struct xarray verdicts;
};

/* A heap's owner, in one viewer's terms. */
struct kgc_identity {
	u32 id;
	u32 pid;
	u32 uid;
	char comm[TASK_COMM_LEN];
};

void kgc_viewer_init(struct kgc_viewer *viewer, const struct sk_buff *request,
		     enum kgc_right right);
void kgc_viewer_destroy(struct kgc_viewer *viewer);
/* The sender calls the first. The second is for an answer that comes later, from the heap's owner. */
int kgc_viewer_admit(struct kgc_viewer *viewer, struct kgc_os *os, struct kgc_identity *who,
		     struct netlink_ext_ack *extack);
int kgc_viewer_recheck(struct kgc_viewer *viewer, struct kgc_os *os, struct kgc_identity *who);
void kgc_viewer_forget(struct kgc_viewer *viewer, u32 id);
/* The heap that a request names, with a reference, or an ERR_PTR(). */
struct kgc_os *kgc_viewer_find(struct kgc_viewer *viewer, const struct nlmsghdr *request,
			       struct kgc_identity *who, struct netlink_ext_ack *extack);

/* The arguments of kgc_os_pause_done(), the stop that the owner timed, both, or only an error. */
struct kgc_outcome {
	int error;
	const struct kgc_report *report;
	const struct kgc_timing *const *timings;
	unsigned int nr_workers;
	const struct kgc_ioc_stopped *stop;
};

void *kgc_dump_header(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd);
int kgc_put_identity(struct sk_buff *skb, const struct kgc_identity *who);
int kgc_put_heap(struct sk_buff *skb, struct kgc_os *os, const struct kgc_identity *who);
int kgc_put_row(struct sk_buff *skb, const struct kgc_census_row *row);
/* A finished message, or NULL. */
struct sk_buff *kgc_outcome_message(u8 cmd, const struct kgc_identity *who,
				    const struct kgc_outcome *outcome, bool timeline);

int kgc_census_start(struct netlink_callback *cb);
int kgc_census_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int kgc_census_done(struct netlink_callback *cb);

/* Never held across a user access, or a wait other than that of kgc_viewer_recheck(). */
extern struct mutex kgc_requests_lock;

int kgc_subscribe_doit(struct sk_buff *skb, struct genl_info *info);
int kgc_collect_doit(struct sk_buff *skb, struct genl_info *info);
int kgc_walk_doit(struct sk_buff *skb, struct genl_info *info);

bool kgc_requests_any(void);
void kgc_requests_announce(struct kgc_os *os, const struct kgc_outcome *outcome);
void kgc_requests_heap_gone(struct kgc_os *os);
int kgc_requests_init(void);
void kgc_requests_exit(void);

#endif
