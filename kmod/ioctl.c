// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The device and the heaps' files. Neither has a compat_ioctl, so 32-bit callers get ENOTTY, nor
 * an mmap: only the module maps a heap. A heap's mailbox leads to the same calls.
 */
#include <linux/file.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/signal.h>
#include <linux/uaccess.h>

#include "heap.h"

#define HEAP_FLAGS                                                                           \
	(KGC_HEAP_MOVING | KGC_HEAP_BASE_POINTERS | KGC_HEAP_DONATED | KGC_HEAP_UNRESERVED | \
	 KGC_HEAP_MAILBOX | KGC_HEAP_TAG_RANGE)

/**
 * struct kgc_call - one ioctl under way
 * @os: the heap, or NULL on the device
 * @new_file: to be installed once the caller has been told its descriptor
 * @new_fd: that descriptor
 * @arg: our copy of the argument
 */
struct kgc_call {
	struct kgc_os *os;
	struct file *new_file;
	int new_fd;
	union kgc_ioc_arg arg;
};

static const struct file_operations heap_fops;

/* Consumes the reference to @os, which may be an ERR_PTR(). */
static int make_heap_file(struct kgc_call *call, struct kgc_os *os, s32 *out_fd)
{
	struct file *file;
	int fd, err;

	if (IS_ERR(os))
		return PTR_ERR(os);
	file = kgc_file_another(os, &heap_fops);
	if (IS_ERR(file)) {
		kgc_heap_put(os);
		return PTR_ERR(file);
	}
	file->private_data = os;

	fd = get_unused_fd_flags(O_CLOEXEC);
	if (fd < 0) {
		fput(file);
		return fd;
	}
	call->new_file = file;
	call->new_fd = fd;

	err = kgc_heap_claim(os);
	if (!err)
		*out_fd = fd;
	return err;
}

static int ioc_create(struct kgc_call *call)
{
	struct kgc_ioc_create *arg = &call->arg.create;
	u32 wanted = arg->abi;

	arg->out_fd = -1;
	arg->abi = READ_ONCE(kgc_abi);
	if (wanted && wanted != arg->abi)
		return -EPROTO;
	if (arg->flags & ~HEAP_FLAGS)
		return -EOPNOTSUPP;
	return kgc_area_check_range(arg) ?:
					   make_heap_file(call, kgc_heap_create(arg), &arg->out_fd);
}

static int ioc_open(struct kgc_call *call)
{
	struct kgc_ioc_open *arg = &call->arg.open;

	arg->out_fd = -1;
	/* A mailbox gives the right to its own heap alone. */
	if (call->os && arg->base != call->os->area.base)
		return -EPERM;
	return make_heap_file(call, kgc_vma_find_heap(arg->base), &arg->out_fd);
}

static int ioc_take_walk(struct kgc_call *call)
{
	int err = kgc_requests_take_walk(call->os, &call->arg.take_walk, &call->new_file);

	call->new_fd = call->arg.take_walk.out_fd;
	return err;
}

static int ioc_failed(struct kgc_call *call)
{
	return kgc_watch_failed(call->os, &call->arg.plain);
}

static int ioc_stopped(struct kgc_call *call)
{
	return kgc_watch_stopped(call->os, &call->arg.stopped);
}

static int ioc_donate(struct kgc_call *call)
{
	return kgc_gang_donate(call->os, &call->arg.plain);
}

static int ioc_hold(struct kgc_call *call)
{
	return kgc_gates_hold(call->os, &call->arg.hold);
}

static int ioc_loss_signal(struct kgc_call *call)
{
	if (!valid_signal(call->arg.loss_signal.signal))
		return -EINVAL;
	WRITE_ONCE(call->os->area.loss_signal, call->arg.loss_signal.signal);
	return 0;
}

#define DEFINE_COLLECTOR_IOCTL(name, member)                           \
	static int ioc_##name(struct kgc_call *call)                   \
	{                                                              \
		return kgc_gc_##name(call->os->gc, &call->arg.member); \
	}

/* clang-format off */
DEFINE_COLLECTOR_IOCTL(set, set)
DEFINE_COLLECTOR_IOCTL(memory, memory)
DEFINE_COLLECTOR_IOCTL(add_kind, kind)
DEFINE_COLLECTOR_IOCTL(refill, refill)
DEFINE_COLLECTOR_IOCTL(pause, pause)
DEFINE_COLLECTOR_IOCTL(resume, pause)
DEFINE_COLLECTOR_IOCTL(abort, plain)
DEFINE_COLLECTOR_IOCTL(events, events)
DEFINE_COLLECTOR_IOCTL(walk, walk)
DEFINE_COLLECTOR_IOCTL(walk_more, walk)
DEFINE_COLLECTOR_IOCTL(sweep, sweep)
DEFINE_COLLECTOR_IOCTL(extend, extend)
/* clang-format on */

enum {
	ON_DEVICE = BIT(0),
	ON_HEAP = BIT(1),
	IN_MAILBOX = BIT(2),
	LOCKED = BIT(3),
	REPLIES = BIT(4), /* has out_* fields */
	COLLECTS = BIT(5), /* may leave chunks empty */
};

/* An argument may grow. @min_size is its size in the first release that had it. */
struct kgc_ioctl {
	unsigned int cmd;
	unsigned int flags;
	u32 min_size;
	u32 size;
	int (*run)(struct kgc_call *call);
};

#define ARG_SIZE(member) sizeof_field(union kgc_ioc_arg, member)
#define IOCTL(cmd, run, member, min_size, flags)                                                \
	[_IOC_NR(cmd)] = { cmd, flags, min_size,                                                \
			   ARG_SIZE(member) + BUILD_BUG_ON_ZERO(ARG_SIZE(member) < (min_size)), \
			   run }
#define HEAP_IOCTL(cmd, run, member, min_size, flags) \
	IOCTL(cmd, run, member, min_size, ON_HEAP | IN_MAILBOX | (flags))

static const struct kgc_ioctl ioctls[] = {
	IOCTL(KGC_IOC_CREATE, ioc_create, create, 64, ON_DEVICE | REPLIES),
	IOCTL(KGC_IOC_OPEN, ioc_open, open, 16, ON_DEVICE | IN_MAILBOX | REPLIES),
	HEAP_IOCTL(KGC_IOC_SET, ioc_set, set, 16, 0),
	HEAP_IOCTL(KGC_IOC_MEMORY, ioc_memory, memory, 32, 0),
	HEAP_IOCTL(KGC_IOC_ADD_KIND, ioc_add_kind, kind, 144, LOCKED | REPLIES),
	HEAP_IOCTL(KGC_IOC_REFILL, ioc_refill, refill, 32, LOCKED | REPLIES),
	HEAP_IOCTL(KGC_IOC_PAUSE, ioc_pause, pause, 112, LOCKED | REPLIES | COLLECTS),
	HEAP_IOCTL(KGC_IOC_RESUME, ioc_resume, pause, 112, LOCKED | REPLIES | COLLECTS),
	HEAP_IOCTL(KGC_IOC_ABORT, ioc_abort, plain, 8, LOCKED),
	HEAP_IOCTL(KGC_IOC_EVENTS, ioc_events, events, 24, LOCKED | REPLIES),
	HEAP_IOCTL(KGC_IOC_WALK, ioc_walk, walk, 80, LOCKED | REPLIES),
	HEAP_IOCTL(KGC_IOC_WALK_MORE, ioc_walk_more, walk, 80, LOCKED | REPLIES),
	HEAP_IOCTL(KGC_IOC_TAKE_WALK, ioc_take_walk, take_walk, 16, REPLIES),
	HEAP_IOCTL(KGC_IOC_DONATE, ioc_donate, plain, 8, 0),
	HEAP_IOCTL(KGC_IOC_LOSS_SIGNAL, ioc_loss_signal, loss_signal, 8, 0),
	HEAP_IOCTL(KGC_IOC_HOLD, ioc_hold, hold, 16, 0),
	HEAP_IOCTL(KGC_IOC_STOPPED, ioc_stopped, stopped, 32, REPLIES),
	HEAP_IOCTL(KGC_IOC_SWEEP, ioc_sweep, sweep, 16, LOCKED | COLLECTS),
	HEAP_IOCTL(KGC_IOC_EXTEND, ioc_extend, extend, 40, LOCKED | REPLIES),
	HEAP_IOCTL(KGC_IOC_FAILED, ioc_failed, plain, 8, 0),
};

static const struct kgc_ioctl *find_ioctl(unsigned int cmd, unsigned int way)
{
	const struct kgc_ioctl *ioctl;

	if (_IOC_NR(cmd) >= ARRAY_SIZE(ioctls))
		return NULL;
	ioctl = &ioctls[array_index_nospec(_IOC_NR(cmd), ARRAY_SIZE(ioctls))];
	if (!ioctl->run || ioctl->cmd != cmd || !(ioctl->flags & way))
		return NULL;
	return ioctl;
}

/* Returns how much of the caller's argument the module knows, or an error. */
static int read_argument(const struct kgc_ioctl *ioctl, struct kgc_call *call,
			 const void __user *argp)
{
	u32 size;

	if (get_user(size, (const u32 __user *)argp))
		return -EFAULT;
	if (size < ioctl->min_size)
		return -EINVAL;
	if (size > PAGE_SIZE)
		return -E2BIG;
	return copy_struct_from_user(&call->arg, ioctl->size, argp, size) ?: min(size, ioctl->size);
}

static int run(const struct kgc_ioctl *ioctl, struct kgc_call *call)
{
	struct kgc_os *os = call->os;
	int err;

	if (!(ioctl->flags & LOCKED))
		return ioctl->run(call);

	if (mutex_lock_killable(&os->lock))
		return -EINTR;
	kgc_area_catch_up(os);
	err = READ_ONCE(os->status->lost) ? -EOWNERDEAD : ioctl->run(call);
	kgc_gang_rest(&os->gang);
	mutex_unlock(&os->lock);

	if (READ_ONCE(os->status->lost)) {
		kgc_loss_inflict(os);
		kgc_loss_tell(os);
		return -EOWNERDEAD;
	}
	if (ioctl->flags & COLLECTS)
		kgc_heap_trim_later(os);
	return err;
}

static int dispatch(struct kgc_os *os, unsigned int way, unsigned int cmd, void __user *argp)
{
	const struct kgc_ioctl *ioctl = find_ioctl(cmd, way);
	struct kgc_call call = { .os = os };
	int size, err;

	if (!ioctl)
		return -ENOTTY;
	if (os && os->mm != current->mm)
		return -EPERM;
	size = read_argument(ioctl, &call, argp);
	if (size < 0)
		return size;

	err = run(ioctl, &call);
	if ((ioctl->flags & REPLIES) && copy_to_user(argp, &call.arg, size))
		err = -EFAULT;

	if (call.new_file && err) {
		put_unused_fd(call.new_fd);
		fput(call.new_file);
	} else if (call.new_file) {
		fd_install(call.new_fd, call.new_file);
	}
	return err;
}

static long device_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return dispatch(NULL, ON_DEVICE, cmd, (void __user *)arg);
}

static long heap_ioctl(struct file *file, unsigned int cmd, unsigned long arg)
{
	return dispatch(file->private_data, ON_HEAP, cmd, (void __user *)arg);
}

void kgc_mailbox_serve(struct kgc_os *os)
{
	struct kgc_mailbox __user *mailbox = u64_to_user_ptr(KGC_MAILBOX(os->area.base));
	struct kgc_mailbox call;
	int err;

	if (!(os->flags & KGC_HEAP_MAILBOX) || copy_from_user(&call, mailbox, sizeof(call)) ||
	    !call.cmd)
		return;
	err = kgc_heap_claim(os) ?: dispatch(os, IN_MAILBOX, call.cmd, u64_to_user_ptr(call.arg));
	if (READ_ONCE(os->status->lost))
		kgc_loss_tell(os);
	/* There is no way to restart the call. */
	put_user(err == -ERESTARTNOHAND ? -EINTR : err, &mailbox->out_result);
}

static __poll_t heap_poll(struct file *file, poll_table *wait)
{
	struct kgc_os *os = file->private_data;

	poll_wait(file, &os->pollers, wait);
	return READ_ONCE(os->status->wanted) ? EPOLLPRI : 0;
}

static int heap_release(struct inode *inode, struct file *file)
{
	kgc_heap_put(file->private_data);
	return 0;
}

static const struct file_operations heap_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = heap_ioctl,
	.poll = heap_poll,
	.release = heap_release,
};

const struct file_operations kgc_device_fops = {
	.owner = THIS_MODULE,
	.open = nonseekable_open,
	.unlocked_ioctl = device_ioctl,
};
