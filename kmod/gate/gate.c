// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A gate is task work: a thread has to pass it before it next runs in user space, signal handlers
 * included. Arming it wakes nobody, so a thread that is asleep stays so, and its registers can be read
 * where it lies. One that is running is kicked, and comes to wait at the gate.
 *
 * Task work cannot be taken back. A gate stays armed, and open, until its thread comes by.
 */
#include <linux/file.h>
#include <linux/moduleparam.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/task_work.h>
#include <linux/uaccess.h>

#include "base/compat.h"
#include "base/os.h"
#include "gate/gate.h"

void kgc_gates_init(struct kgc_gates *gates)
{
	mutex_init(&gates->calls);
	mutex_init(&gates->lock);
	xa_init_flags(&gates->armed, XA_FLAGS_ACCOUNT);
	init_waitqueue_head(&gates->opened);
	gates->round = 1;
}

static void open_all(struct kgc_gates *gates)
{
	mutex_lock(&gates->lock);
	WRITE_ONCE(gates->round, gates->round + 1);
	mutex_unlock(&gates->lock);
	wake_up_all(&gates->opened);
}

void kgc_gates_destroy(struct kgc_gates *gates)
{
	open_all(gates);
	kfree(gates->vectors);
}

#ifdef KGC_CAN_HOLD_THREADS

/* How long a thread waits before it minds a debugger or a freezer, and is waited for. */
#define YIELD_JIFFIES (HZ / 10)
#define PATIENCE_JIFFIES HZ

#define RESULT_BYTES(thread)                           \
	(offsetof(struct kgc_held_thread, out_words) - \
	 offsetof(struct kgc_held_thread, out_stack) + (thread)->out_nr_words * sizeof(u64))

static bool hold_threads = true;
module_param(hold_threads, bool, 0644);
MODULE_PARM_DESC(hold_threads,
		 "Stop threads without signals (default: Y; absent where impossible)");

/**
 * struct kgc_gate - one thread's
 * @work: what it runs
 * @os: the heap, whose file this holds
 * @task: the thread
 * @key: its place in kgc_gates.armed
 * @round: the last in which it was shut
 * @arrived: the thread is at it; under kgc_gates.lock
 * @switches: its count of context switches when @seen was read, or ULONG_MAX
 * @seen: its registers
 */
struct kgc_gate {
	struct callback_head work;
	struct kgc_os *os;
	struct task_struct *task;
	pid_t key;
	u64 round;
	bool arrived;
	unsigned long switches;
	struct kgc_held_thread seen;
};

static bool is_shut(const struct kgc_gate *gate)
{
	return READ_ONCE(gate->round) == READ_ONCE(gate->os->gates.round);
}

/* An exec kills the holder, and the file may never be released to open the gates. */
static bool is_leaving(const struct kgc_gate *gate)
{
	return fatal_signal_pending(current) || current->flags & PF_EXITING ||
	       current->mm != gate->os->mm;
}

static bool must_stop(void)
{
	return READ_ONCE(current->jobctl) & (JOBCTL_PENDING_MASK | JOBCTL_TRAP_FREEZE) ||
	       sigismember(&current->pending.signal, SIGSTOP);
}

/*
 * The holder may be stopped already, and whoever stopped it waiting for this thread. That can stop only
 * past the gate, where the signal's handler will be the first and only code that it runs.
 */
static void block_all_but(int signal)
{
	sigset_t others;

	if (!test_restore_sigmask()) {
		current->saved_sigmask = current->blocked;
		set_restore_sigmask();
	}
	sigfillset(&others);
	sigdelset(&others, signal);
	sigdelsetmask(&others, sigmask(SIGKILL) | sigmask(SIGSTOP));
	sigprocmask(SIG_SETMASK, &others, NULL);
}

/* io_uring and a tracer run task work in mid-call, and the call would take that mask for its own. */
static void hand_over(int signal)
{
	if (!kgc_registers_in_ring_call(current) &&
	    !(current->ptrace && test_syscall_work(SYSCALL_TRACE)))
		block_all_but(signal);
	send_sig(signal, current, 0);
}

/* Returns false if the thread has to go on, though the gate is shut. */
static bool wait_until_open(struct kgc_gate *gate)
{
	struct kgc_gates *gates = &gate->os->gates;
	bool leaving = false;
	DEFINE_WAIT(wait);

	while (!leaving) {
		prepare_to_wait(&gates->opened, &wait,
				TASK_KILLABLE | TASK_NOLOAD | TASK_FREEZABLE);
		leaving = is_leaving(gate);
		if (leaving || !is_shut(gate))
			break;
		leaving = !schedule_timeout(YIELD_JIFFIES) && must_stop();
	}
	finish_wait(&gates->opened, &wait);
	return !leaving;
}

static void pass(struct callback_head *work)
{
	struct kgc_gate *gate = container_of(work, struct kgc_gate, work);
	struct kgc_gates *gates = &gate->os->gates;
	struct file *file = gate->os->area.file;

	mutex_lock(&gates->lock);
	gate->arrived = true;
	mutex_unlock(&gates->lock);
	kgc_stall(gate_arrived);
	for (;;) {
		bool opened = wait_until_open(gate);

		kgc_stall(gate_opened);
		mutex_lock(&gates->lock);
		if (!opened || !is_shut(gate))
			break;
		mutex_unlock(&gates->lock);
	}
	if (is_shut(gate) && !is_leaving(gate))
		hand_over(gates->signal);
	xa_erase(&gates->armed, gate->key);
	mutex_unlock(&gates->lock);
	kfree(gate);
	fput(file);
}

static struct kgc_gate *arm(struct kgc_os *os, struct task_struct *task, pid_t key)
{
	struct kgc_gate *gate = kzalloc(sizeof(*gate), KGC_GFP);

	if (!gate)
		return NULL;
	init_task_work(&gate->work, pass);
	gate->os = os;
	gate->task = task;
	gate->key = key;
	gate->round = os->gates.round;
	gate->switches = ULONG_MAX;
	if (xa_insert(&os->gates.armed, key, gate, KGC_GFP))
		goto free;
	get_file(os->area.file);
	if (!task_work_add(task, &gate->work, TWA_RESUME))
		return gate;
	fput(os->area.file);
	xa_erase(&os->gates.armed, key);
free:
	kfree(gate);
	return NULL;
}

/* The gate of thread @tid, armed and shut; or NULL. */
static struct kgc_gate *shut(struct kgc_os *os, pid_t tid)
{
	struct kgc_gate *gate = NULL;
	struct task_struct *task;

	lockdep_assert_held(&os->gates.lock);
	rcu_read_lock();
	task = get_pid_task(find_vpid(tid), PIDTYPE_PID);
	rcu_read_unlock();
	if (!task)
		return NULL;
	if (task != current && same_thread_group(task, current) && !(task->flags & PF_IO_WORKER))
		gate = xa_load(&os->gates.armed, task->pid) ?: arm(os, task, task->pid);
	if (gate && gate->task == task)
		WRITE_ONCE(gate->round, os->gates.round);
	else
		gate = NULL;
	put_task_struct(task);
	return gate;
}

static unsigned long count_switches(const struct task_struct *task)
{
	return READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);
}

/* A thread that leaves its CPU counts the switch, saves its registers, and then clears this. */
static bool is_on_cpu(struct task_struct *task)
{
	/* What the caller has read so far must come before: read-registers. */
	smp_rmb();
	/* Pairs with the scheduler's finish_task(): read-registers. */
	return smp_load_acquire(&task->on_cpu);
}

/*
 * A thread that cannot be interrupted is waited for, as it would be with a signal: it may be in a fork,
 * or have lent its stack to a vfork.
 */
static enum kgc_hold_result judge_state(const struct kgc_gate *gate)
{
	unsigned int state = READ_ONCE(gate->task->__state);

	if (gate->arrived)
		return KGC_HOLD_HELD;
	if (state & TASK_INTERRUPTIBLE)
		return kgc_registers_in_syscall(gate->task) ? KGC_HOLD_HELD : KGC_HOLD_REFUSED;
	return state & (__TASK_STOPPED | __TASK_TRACED) ? KGC_HOLD_REFUSED : KGC_HOLD_PENDING;
}

static enum kgc_hold_result look(struct kgc_gate *gate)
{
	struct task_struct *task = gate->task;
	unsigned long switches = count_switches(task);
	enum kgc_hold_result result;

	if (is_on_cpu(task))
		return KGC_HOLD_PENDING;
	kgc_stall(gate_saw_off_cpu);
	result = judge_state(gate);
	if (result == KGC_HOLD_HELD &&
	    (task->flags & PF_EXITING || sigismember(&task->blocked, gate->os->gates.signal)))
		result = KGC_HOLD_REFUSED;
	if (result == KGC_HOLD_HELD && switches != gate->switches) {
		gate->switches = ULONG_MAX;
		if (kgc_registers_read(gate->os, task, &gate->seen))
			result = KGC_HOLD_REFUSED;
	}
	kgc_stall(gate_read_registers);
	if (is_on_cpu(task) || count_switches(task) != switches)
		return KGC_HOLD_PENDING;
	if (result == KGC_HOLD_HELD)
		gate->switches = switches;
	return result;
}

static void let_go(struct kgc_gate *gate)
{
	lockdep_assert_held(&gate->os->gates.lock);
	WRITE_ONCE(gate->round, 0);
	if (gate->arrived)
		wake_up_process(gate->task);
}

/* With @refuse, it only makes sure that the thread is not held. */
static void try_thread(struct kgc_os *os, struct kgc_held_thread *thread, bool refuse)
{
	struct kgc_gate *gate;

	mutex_lock(&os->gates.lock);
	gate = shut(os, thread->tid);
	thread->out_result = gate && !refuse ? look(gate) : KGC_HOLD_REFUSED;
	if (thread->out_result == KGC_HOLD_HELD)
		memcpy((void *)thread + offsetof(struct kgc_held_thread, out_stack),
		       (void *)&gate->seen + offsetof(struct kgc_held_thread, out_stack),
		       RESULT_BYTES(&gate->seen));
	else if (gate && thread->out_result == KGC_HOLD_REFUSED)
		let_go(gate);
	mutex_unlock(&os->gates.lock);
}

static int hold_thread(struct kgc_os *os, struct kgc_held_thread __user *user,
		       struct kgc_held_thread *thread, bool late)
{
	const size_t start = offsetof(struct kgc_held_thread, out_result);
	size_t bytes = sizeof(thread->out_result);
	u32 busy;

	try_thread(os, thread, late);
	kgc_stall(gate_judged);
	if (thread->out_result == KGC_HOLD_HELD) {
		if (get_user(busy, (u32 __user *)u64_to_user_ptr(thread->busy)))
			return -EFAULT;
		if (busy)
			try_thread(os, thread, true);
		else
			bytes += RESULT_BYTES(thread);
	}
	return copy_to_user((void __user *)user + start, (void *)thread + start, bytes) ? -EFAULT :
											  0;
}

/* One pass over the list. Returns how many threads are still on their way, or an error. */
static int hold_list(struct kgc_os *os, u64 next, bool first, bool late)
{
	struct kgc_held_thread thread;
	int pending = 0;

	for (u32 count = 0; next; count++, next = thread.next) {
		struct kgc_held_thread __user *user = u64_to_user_ptr(next);

		if (count == KGC_MAX_ROOTS)
			return -ENOSPC;
		if (fatal_signal_pending(current))
			return -EINTR;
		if (copy_from_user(&thread, user, offsetof(struct kgc_held_thread, out_stack)))
			return -EFAULT;
		if (first || thread.out_result == KGC_HOLD_PENDING) {
			if (hold_thread(os, user, &thread, late))
				return -EFAULT;
			pending += thread.out_result == KGC_HOLD_PENDING;
		}
		cond_resched();
	}
	return pending;
}

static int hold_all(struct kgc_os *os, const struct kgc_ioc_hold *arg)
{
	unsigned long deadline = jiffies + PATIENCE_JIFFIES;

	if (!READ_ONCE(hold_threads))
		return -EOPNOTSUPP;
	if (!arg->signal || !valid_signal(arg->signal))
		return -EINVAL;
	mutex_lock(&os->gates.lock);
	os->gates.signal = arg->signal;
	mutex_unlock(&os->gates.lock);

	for (unsigned int round = 0;; round++) {
		int pending = hold_list(os, arg->threads, !round,
					round && time_after(jiffies, deadline));

		if (pending <= 0)
			return pending;
		kgc_os_relax(round);
	}
}

int kgc_gates_hold(struct kgc_os *os, const struct kgc_ioc_hold *arg)
{
	struct kgc_gates *gates = &os->gates;
	int err;

	if (mutex_lock_killable(&gates->calls))
		return -EINTR;
	open_all(gates);
	err = arg->threads ? hold_all(os, arg) : 0;
	if (err)
		open_all(gates);
	mutex_unlock(&gates->calls);
	return err;
}

#else

int kgc_gates_hold(struct kgc_os *os, const struct kgc_ioc_hold *arg)
{
	return -EOPNOTSUPP;
}

#endif
