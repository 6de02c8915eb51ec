// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Which threads use the heap, and on what stacks. Boehm's collector lets a thread allocate without
 * registering, and scans nothing of it. Here it is attached as a guest, and scanned if it can be.
 */
#include "libgc/core/message.h"
#include "libgc/core/state.h"
#include "libgc/objects/spares.h"
#include "libgc/threads/markers.h"
#include "libgc/threads/threads.h"

char *GC_stackbottom;

struct lgc_thread *lgc_threads;
__thread struct lgc_thread *lgc_self;
__thread struct kgc_thread *lgc_bumper;

/* The thread that GC_stackbottom speaks of: the one that started the collector. */
static struct lgc_thread *primordial;
static pthread_key_t exit_key;

typedef void sp_corrector_fn(void **sp, void *thread);
static sp_corrector_fn *sp_corrector;

static void update_bumper(void)
{
	struct kgc_thread *thread = lgc_self ? lgc_self->kgc : NULL;

	lgc_bumper = thread && !GC_find_leak && !lk_is_blocking(thread) ? thread : NULL;
}

static struct lgc_thread *attach(bool registered, const struct lk_stack *stack)
{
	struct kgc_thread *kgc = lk_attach(lgc_heap, !registered, stack);
	struct lgc_thread *self;

	_Static_assert(sizeof(*self) <= LK_THREAD_ROOM, "a thread's record fits in its attachment");
	if (!kgc)
		lgc_die("cannot register a thread: %s", kgc_error());
	self = lk_thread_room(kgc);
	self->id = pthread_self();
	self->kgc = kgc;
	self->registered = registered;
	self->own_bottom = lk_stack_high(kgc);
	self->bottom = self->own_bottom;
	pthread_setspecific(exit_key, self);

	lgc_guard();
	if (lgc_threads)
		lgc_allow_markers();
	self->next = lgc_threads;
	lgc_threads = self;
	lgc_self = self;
	update_bumper();
	return self;
}

struct lgc_thread *lgc_attach(void)
{
	GC_init();
	return lgc_self ?: attach(false, NULL);
}

void lgc_register(const struct lk_stack *stack)
{
	if (!lgc_self)
		attach(true, stack);
	else
		GC_register_my_thread(&(struct GC_stack_base){ (void *)stack->high });
}

void lgc_forget_thread(struct kgc_thread *kgc)
{
	struct lgc_thread **link = &lgc_threads, *thread = lk_thread_room(kgc);

	lgc_guard();
	while (*link && *link != thread)
		link = &(*link)->next;
	if (*link)
		*link = thread->next;
	lgc_empty_bins(&thread->bins);
	if (thread == primordial)
		primordial = NULL;
}

static void detach(struct lgc_thread *self)
{
	lgc_free_spares(self->spare);
	lgc_forget_thread(self->kgc);
	lgc_self = NULL;
	lgc_bumper = NULL;
	pthread_setspecific(exit_key, NULL);
	kgc_detach(self->kgc);
}

/* Lets a round of the program's own destructors go first, as they may still use the heap. */
static void on_thread_exit(void *data)
{
	struct lgc_thread *self = data;

	if (self->exiting) {
		detach(self);
		return;
	}
	self->exiting = true;
	pthread_setspecific(exit_key, self);
}

void lgc_threads_init(void)
{
	if (pthread_key_create(&exit_key, on_thread_exit))
		lgc_die("cannot install the handler for thread exit");
	primordial = attach(true, NULL);
	if (!GC_stackbottom)
		GC_stackbottom = primordial->own_bottom;
}

/*
 * A bottom inside the thread's own stack is only some frame's, and the thread may come back from
 * above it. So all of that stack is scanned.
 */
static void use_stack(struct lgc_thread *thread, char *bottom)
{
	char *low = thread->announced_low;

	thread->bottom = bottom;
	if (lk_is_own_stack(thread->kgc, bottom))
		bottom = NULL;
	if (!bottom || bottom <= low || bottom > thread->announced_high)
		low = NULL;
	kgc_set_stack(thread->kgc, low, bottom);
}

/* Crystal assigns the variable on each switch of fibers, with no call. */
void lgc_visit_stacks(void)
{
	if (primordial)
		use_stack(primordial, GC_stackbottom);
	lk_visit_threads(lgc_heap);
}

uintptr_t lgc_correct_sp(pthread_t thread, uintptr_t sp)
{
	void *corrected = (void *)sp;

	if (sp_corrector)
		sp_corrector(&corrected, (void *)thread);
	return (uintptr_t)corrected;
}

void GC_set_stackbottom(void *handle, const struct GC_stack_base *base)
{
	struct lgc_thread *thread = handle ?: lgc_heap ? lgc_need_thread() : NULL;

	if (!thread || thread == primordial)
		GC_stackbottom = base->mem_base;
	else
		use_stack(thread, base->mem_base);
}

void *GC_get_my_stackbottom(struct GC_stack_base *base)
{
	struct lgc_thread *self = lgc_need_thread();

	lgc_guard();
	base->mem_base = self == primordial ? GC_stackbottom : self->bottom;
	return self;
}

int GC_get_stack_base(struct GC_stack_base *base)
{
	pthread_attr_t attr;
	size_t size;
	void *low;

	if (lgc_self && lgc_self->registered) {
		base->mem_base = lgc_self->own_bottom;
		return GC_SUCCESS;
	}
	if (pthread_getattr_np(pthread_self(), &attr))
		return GC_UNIMPLEMENTED;
	pthread_attr_getstack(&attr, &low, &size);
	pthread_attr_destroy(&attr);
	base->mem_base = (char *)low + size;
	return GC_SUCCESS;
}

void *GC_call_with_stack_base(GC_stack_base_func fn, void *arg)
{
	struct GC_stack_base base = { __builtin_frame_address(0) };

	return fn(&base, arg);
}

int GC_register_my_thread(const struct GC_stack_base *base)
{
	struct lgc_thread *self = lgc_need_thread();

	if (self->registered)
		return GC_DUPLICATE;
	self->registered = true;
	lk_admit_guest(self->kgc);
	self->own_bottom = lk_stack_high(self->kgc);
	use_stack(self, base->mem_base);
	return GC_SUCCESS;
}

int GC_unregister_my_thread(void)
{
	if (lgc_self)
		detach(lgc_self);
	return GC_SUCCESS;
}

int GC_thread_is_registered(void)
{
	return lgc_self && lgc_self->registered;
}

/* A stopped thread asks the kernel for its alternate stack, but a fiber's extent is news. */
void GC_register_altstack(void *stack, GC_word size, void *altstack, GC_word altstack_size)
{
	struct lgc_thread *self = lgc_self;

	if (!self)
		return;

	lgc_guard();
	self->announced_low = stack;
	self->announced_high = (char *)stack + size;
	use_stack(self, self->bottom);
}

struct call {
	GC_fn_type fn;
	void *arg;
};

static void *enter(void *data)
{
	const struct call *call = data;
	void *result;

	update_bumper();
	result = call->fn(call->arg);
	lgc_bumper = NULL;
	return result;
}

void *GC_do_blocking(GC_fn_type fn, void *arg)
{
	void *result;

	if (!lgc_self || lk_is_blocking(lgc_self->kgc))
		return fn(arg);
	result = kgc_blocking(lgc_self->kgc, enter, &(struct call){ fn, arg });
	update_bumper();
	return result;
}

void *GC_call_with_gc_active(GC_fn_type fn, void *arg)
{
	if (!lgc_self || !lk_is_blocking(lgc_self->kgc))
		return fn(arg);
	return kgc_unblocked(lgc_self->kgc, enter, &(struct call){ fn, arg });
}

/* clang-format off */
LGC_CALLBACK_ACCESSORS(sp_corrector_fn *, sp_corrector, sp_corrector)
/* clang-format on */
