// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The generic netlink family, and those of its commands that are answered at once. */

#include <linux/module.h>
#include <shared/options.h>

#include "netlink/netlink.h"

static_assert(KGC_NR_OPTION_FIELDS == (int)KGC_NR_OPTIONS, "every option is shown");

unsigned int kgc_abi = KGC_ABI;
#if __is_defined(KGC_TEST_SWITCHES)
module_param_named(abi, kgc_abi, uint, 0644);
MODULE_PARM_DESC(abi, "The KGC_ABI to claim");
#endif

static const struct nla_policy options_policy[] = {
	[KGC_NEST_TYPE(0)... KGC_NEST_TYPE(KGC_NR_OPTION_FIELDS - 1)] = { .type = NLA_U64 },
};

static const struct nla_policy heap_policy[] = {
	[KGC_A_ID] = { .type = NLA_U32 },
	[KGC_A_PID] = { .type = NLA_U32 },
};

static const struct nla_policy set_policy[] = {
	[KGC_A_ID] = { .type = NLA_U32 },
	[KGC_A_PID] = { .type = NLA_U32 },
	[KGC_A_OPTIONS] = NLA_POLICY_NESTED(options_policy),
};

static const struct nla_policy subscribe_policy[] = {
	[KGC_A_ID] = { .type = NLA_U32 },
	[KGC_A_PID] = { .type = NLA_U32 },
	[KGC_A_TIMELINE] = { .type = NLA_FLAG },
	[KGC_A_ALL_STOPS] = { .type = NLA_FLAG },
};

static const struct nla_policy collect_policy[] = {
	[KGC_A_ID] = { .type = NLA_U32 },
	[KGC_A_PID] = { .type = NLA_U32 },
	[KGC_A_KIND] = { .type = NLA_U32 },
};

static const struct nla_policy walk_policy[] = {
	[KGC_A_ID] = { .type = NLA_U32 },
	[KGC_A_PID] = { .type = NLA_U32 },
	[KGC_A_PIPE] = { .type = NLA_U32 },
	[KGC_A_IN_PLACE] = { .type = NLA_FLAG },
};

static struct kgc_os *find_heap(struct sk_buff *skb, struct genl_info *info, enum kgc_right right,
				struct kgc_identity *who)
{
	struct kgc_viewer viewer;
	struct kgc_os *os;

	kgc_viewer_init(&viewer, skb, right);
	os = kgc_viewer_find(&viewer, info->nlhdr, who, info->extack);
	kgc_viewer_destroy(&viewer);
	return os;
}

static int get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct kgc_identity who;
	struct sk_buff *reply;
	struct kgc_os *os;
	void *header;
	int err;

	os = find_heap(skb, info, KGC_RIGHT_READ, &who);
	if (IS_ERR(os))
		return PTR_ERR(os);

	reply = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	header = reply ? genlmsg_put_reply(reply, info, &kgc_family, 0, KGC_CMD_GET) : NULL;
	err = header ? kgc_put_heap(reply, os, &who) : -ENOMEM;
	kgc_heap_put(os);
	if (err) {
		nlmsg_free(reply);
		return err;
	}
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

static int dump_heap(struct sk_buff *skb, struct netlink_callback *cb, struct kgc_viewer *viewer,
		     struct kgc_os *os)
{
	struct kgc_identity who;
	void *header;
	int err;

	err = kgc_viewer_admit(viewer, os, &who, NULL);
	if (err)
		return err == -EPERM || err == -ESRCH ? 0 : err;

	header = kgc_dump_header(skb, cb, KGC_CMD_GET);
	if (!header)
		return -EMSGSIZE;
	if (kgc_put_heap(skb, os, &who)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

/* The cursor is the last id done, so heaps that come and go make no other repeat or vanish. */
static int get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct kgc_viewer viewer;
	u32 done = cb->args[0];
	struct kgc_os *os;
	int err = 0;

	if (nlmsg_attrlen(cb->nlh, GENL_HDRLEN) > 0) {
		NL_SET_ERR_MSG(cb->extack, "a dump lists every heap, and takes no id or pid");
		return -EINVAL;
	}

	/* After the first round, the sender's part falls to whoever is reading. */
	kgc_viewer_init(&viewer, cb->skb, KGC_RIGHT_READ);
	while (!err && done < U32_MAX && (os = kgc_heap_find_from(done + 1))) {
		err = dump_heap(skb, cb, &viewer, os);
		if (!err)
			done = os->id;
		kgc_heap_put(os);
		cond_resched();
	}
	kgc_viewer_destroy(&viewer);
	cb->args[0] = done;
	return err && err != -EMSGSIZE ? err : skb->len;
}

static struct kgc_ioc_set option_from(const struct nlattr *attr)
{
	return (struct kgc_ioc_set){
		.size = sizeof(struct kgc_ioc_set),
		.option = nla_type(attr) - KGC_NEST_TYPE(0),
		.value = nla_get_u64(attr),
	};
}

static int check_option(const struct nlattr *attr, struct netlink_ext_ack *extack)
{
	struct kgc_ioc_set arg = option_from(attr);
	int err;

	if (kgc_options[arg.option].unit == KGC_UNIT_PROMISE) {
		NL_SET_ERR_MSG_ATTR(extack, attr, "only the program itself can set this option");
		return -EOPNOTSUPP;
	}

	err = kgc_option_check(&arg);
	if (err == -EINVAL)
		NL_SET_ERR_MSG_ATTR(extack, attr, "the value is out of range");
	return err;
}

static int set_options(struct kgc_os *os, const struct nlattr *nest, struct netlink_ext_ack *extack)
{
	const struct nlattr *attr;
	int left, err;

	nla_for_each_nested(attr, nest, left) {
		err = check_option(attr, extack);
		if (err)
			return err;
	}
	nla_for_each_nested(attr, nest, left) {
		struct kgc_ioc_set arg = option_from(attr);

		kgc_gc_set_nowait(os->gc, &arg);
	}
	return 0;
}

static int set_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct kgc_identity who;
	struct kgc_os *os;
	int err;

	if (GENL_REQ_ATTR_CHECK(info, KGC_A_OPTIONS))
		return -EINVAL;
	os = find_heap(skb, info, KGC_RIGHT_ATTACH, &who);
	if (IS_ERR(os))
		return PTR_ERR(os);

	err = set_options(os, info->attrs[KGC_A_OPTIONS], info->extack);
	kgc_heap_put(os);
	return err;
}

static int module_get_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct sk_buff *reply = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	void *header;

	if (!reply)
		return -ENOMEM;
	header = genlmsg_put_reply(reply, info, &kgc_family, 0, KGC_CMD_MODULE_GET);
	if (!header || nla_put_string(reply, KGC_A_HARVEST, kgc_harvest_name()) ||
	    nla_put_u32(reply, KGC_A_ABI, READ_ONCE(kgc_abi))) {
		nlmsg_free(reply);
		return -EMSGSIZE;
	}
	genlmsg_end(reply, header);
	return genlmsg_reply(reply, info);
}

#define POLICY(table) .policy = (table), .maxattr = ARRAY_SIZE(table) - 1

static const struct genl_ops ops[] = {
	{ .cmd = KGC_CMD_GET, .doit = get_doit, .dumpit = get_dumpit, POLICY(heap_policy) },
	{ .cmd = KGC_CMD_SET, .doit = set_doit, POLICY(set_policy) },
	{
		.cmd = KGC_CMD_CENSUS,
		.start = kgc_census_start,
		.dumpit = kgc_census_dumpit,
		.done = kgc_census_done,
		POLICY(heap_policy),
	},
	{ .cmd = KGC_CMD_SUBSCRIBE, .doit = kgc_subscribe_doit, POLICY(subscribe_policy) },
	{ .cmd = KGC_CMD_COLLECT, .doit = kgc_collect_doit, POLICY(collect_policy) },
	{ .cmd = KGC_CMD_WALK, .doit = kgc_walk_doit, POLICY(walk_policy) },
	{ .cmd = KGC_CMD_MODULE_GET, .doit = module_get_doit },
};

struct genl_family kgc_family __ro_after_init = {
	.name = KGC_FAMILY_NAME,
	.version = KGC_FAMILY_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.ops = ops,
	.n_ops = ARRAY_SIZE(ops),
};

int kgc_netlink_init(void)
{
	int err = kgc_ptrace_init();

	if (err)
		return err;
	err = kgc_requests_init();
	if (err)
		goto exit_ptrace;
	err = genl_register_family(&kgc_family);
	if (!err)
		return 0;

	kgc_requests_exit();
exit_ptrace:
	kgc_ptrace_exit();
	return err;
}

void kgc_netlink_exit(void)
{
	genl_unregister_family(&kgc_family);
	kgc_requests_exit();
	kgc_ptrace_exit();
}
