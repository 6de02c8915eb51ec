// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A heap's life. */
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "heap.h"

static void trim(struct work_struct *work)
{
	struct kgc_os *os = container_of(to_delayed_work(work), struct kgc_os, trim);
	bool again = true;

	/* The lock's holder may be waiting for a user page that never arrives. */
	if (mutex_trylock(&os->lock)) {
		again = kgc_gc_trim(os->gc);
		mutex_unlock(&os->lock);
	}
	if (again)
		kgc_heap_trim_later(os);
}

static void destroy(struct kgc_os *os)
{
	if (os->area.file)
		kgc_loss_close(os);
	if (os->id) {
		kgc_heap_unlist(os);
		cancel_delayed_work_sync(&os->trim);
		kgc_watch_destroy(os);
	}
	if (os->gc)
		kgc_gc_destroy(os->gc);
	kgc_gates_destroy(&os->gates);
	kgc_kthreads_stop(os);
	kgc_area_destroy(os);

	kgc_quota_refund(os->quota, KGC_QUOTA_HEAPS, 1);
	kgc_quota_put(os->quota);
	put_pid(os->pid);
	mmdrop(os->mm);
	if (os->area.file)
		fput(os->area.file);
	else
		kfree(os);
}

static int tomb_release(struct inode *inode, struct file *file)
{
	destroy(inode->i_private);
	return 0;
}

static const struct file_operations tomb_fops = {
	.owner = THIS_MODULE,
	.release = tomb_release,
};

static int make_tomb(struct kgc_os *os)
{
	struct file *tomb = kgc_file_another(os, &tomb_fops);

	if (IS_ERR(tomb))
		return PTR_ERR(tomb);
	os->tomb = tomb;
	return 0;
}

/* A heap that lacks only its collector. */
static struct kgc_os *alloc_heap(struct mm_struct *mm, u64 base, u64 reserved, u32 flags)
{
	struct kgc_quota *quota = kgc_quota_get_current();
	struct kgc_os *os;
	int err = -EMFILE;

	if (!quota)
		return ERR_PTR(-ENOMEM);
	if (!kgc_quota_charge(quota, KGC_QUOTA_HEAPS, 1))
		goto put_quota;
	err = -ENOMEM;
	os = kzalloc(sizeof(*os), KGC_GFP);
	if (!os)
		goto refund;

	kref_init(&os->ref);
	mmgrab(mm);
	os->mm = mm;
	os->flags = flags;
	os->quota = quota;
	mutex_init(&os->lock);
	INIT_DELAYED_WORK(&os->trim, trim);
	init_waitqueue_head(&os->pollers);
	kgc_gang_init(&os->gang);
	kgc_gates_init(&os->gates);
	kgc_watch_init(os);

	err = kgc_area_init(os, base, reserved) ?: make_tomb(os);
	if (err) {
		destroy(os);
		return ERR_PTR(err);
	}
	return os;

refund:
	kgc_quota_refund(quota, KGC_QUOTA_HEAPS, 1);
put_quota:
	kgc_quota_put(quota);
	return ERR_PTR(err);
}

static struct kgc_os *finish_heap(struct kgc_os *os, struct kgc_gc *gc)
{
	if (IS_ERR(gc)) {
		kgc_heap_put(os);
		return ERR_CAST(gc);
	}
	kgc_watch_begin(os);
	down_write(&os->area.lock);
	WRITE_ONCE(os->gc, gc);
	up_write(&os->area.lock);
	return os;
}

struct kgc_os *kgc_heap_create(const struct kgc_ioc_create *arg)
{
	struct kgc_gc_params params = {
		.base = arg->base,
		.reserved = arg->reserved,
		.flags = arg->flags,
		.root_tags = kgc_gc_root_tags(arg),
		.workers = min(cpumask_weight_and(&current->cpus_mask, cpu_online_mask),
			       (unsigned int)KGC_MAX_DEFAULT_WORKERS),
	};
	struct kgc_os *os;

	os = alloc_heap(current->mm, arg->base, arg->reserved, arg->flags);
	if (IS_ERR(os))
		return os;
	params.os = os;
	params.status = os->status;
	return finish_heap(os, kgc_gc_create(&params));
}

struct kgc_os *kgc_heap_clone(struct kgc_os *parent, struct mm_struct *mm)
{
	struct kgc_os *os;
	struct kgc_gc *gc;

	if (READ_ONCE(parent->status->lost))
		return ERR_PTR(-ENOMEM);
	os = alloc_heap(mm, parent->area.base, parent->area.reserved, parent->flags);
	if (IS_ERR(os))
		return os;
	os->area.loss_signal = READ_ONCE(parent->area.loss_signal);
	os->area.guarded = true;
	gc = kgc_gc_clone(parent->gc, os, os->status);
	/* Read last, so that it covers every chunk that was lent. */
	os->area.nr_mappable = READ_ONCE(parent->area.nr_mappable);
	return finish_heap(os, gc);
}

static int publish(struct kgc_os *os)
{
	int err;

	WRITE_ONCE(os->pid, get_task_pid(current, PIDTYPE_TGID));
	os->uid = current_euid();
	get_task_comm(os->comm, current->group_leader);

	err = kgc_heap_list(os);
	if (!err) {
		/* What it borrowed may have become its own already. */
		kgc_heap_settle_soon(os, 0);
		return 0;
	}
	put_pid(os->pid);
	os->pid = NULL;
	os->id = 0;
	return err;
}

int kgc_heap_claim(struct kgc_os *os)
{
	int err = 0;

	if (READ_ONCE(os->status->lost))
		return -ENOMEM;
	if (mutex_lock_killable(&os->lock))
		return -EINTR;
	if (!os->id)
		err = kgc_notifier_register(os, false) ?: kgc_area_map(os) ?: publish(os);
	mutex_unlock(&os->lock);
	return err;
}
