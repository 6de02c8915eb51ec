// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Which threads use the heap, and on what stacks. Boehm's collector lets a thread allocate without
 * registering, and scans nothing of it. Here it is attached as a guest, and stopped and scanned.
 */
#include "libgc/core/state.h"
#include "libgc/threads/threads.h"

char *GC_stackbottom;

struct lgc_thread *lgc_threads;
__thread struct lgc_thread *lgc_self;
__thread struct kgc_thread *lgc_bumper;

/* The thread that GC_stackbottom speaks of: the one that started the collector. */
static struct lgc_thread *primordial;
static pthread_key_t exit_key;
static uintptr_t last_handle;
/* From a GC_register_altstack() that came before the thread was attached. */
static __thread struct lk_stack early_stack;

typedef void sp_corrector_fn(void **sp, void *thread);
static sp_corrector_fn *sp_corrector;

void lgc_update_bumper(void)
{
	struct kgc_thread *thread = lgc_self ? lgc_self->kgc : NULL;

	lgc_bumper = thread && !lk_is_blocking(thread) ? thread : NULL;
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
	self->announced_low = (char *)early_stack.low;
	self->announced_high = (char *)early_stack.high;
	pthread_setspecific(exit_key, self);

	lgc_guard();
	if (lgc_threads)
		lgc_allow_markers();
	self->handle = ++last_handle;
	self->next = lgc_threads;
	self->link = &lgc_threads;
	if (self->next)
		self->next->link = &self->next;
	lgc_threads = self;
	lgc_self = self;
	lgc_update_bumper();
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
	struct lgc_thread *thread = lk_thread_room(kgc);

	lgc_guard();
	if (thread->link)
		*thread->link = thread->next;
	if (thread->next)
		thread->next->link = thread->link;
	thread->link = NULL;
	thread->next = NULL;
	lgc_share_bins(&thread->bins);
	if (thread == primordial)
		primordial = NULL;
}

static void detach(struct lgc_thread *self)
{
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

void lgc_correct_sp(struct kgc_stack *stack, void *data)
{
	if (sp_corrector && stack->sp)
		sp_corrector(&stack->sp, (void *)stack->thread);
}

static void set_bottom(struct lgc_thread *thread, char *bottom)
{
	if (!thread || thread == primordial)
		GC_stackbottom = bottom;
	else
		use_stack(thread, bottom);
}

/* A program may keep a handle until it has joined the thread, so that cannot be an address. */
static void set_bottom_by_handle(uintptr_t handle, char *bottom)
{
	lgc_guard();

	lgc_for_each_thread(thread)
		if (thread->handle == handle)
			set_bottom(thread, bottom);
}

void GC_set_stackbottom(void *handle, const struct GC_stack_base *base)
{
	if (!handle || (lgc_self && lgc_self->handle == (uintptr_t)handle))
		set_bottom(lgc_heap ? lgc_need_thread() : NULL, base->mem_base);
	else
		set_bottom_by_handle((uintptr_t)handle, base->mem_base);
}

void *GC_get_my_stackbottom(struct GC_stack_base *base)
{
	struct lgc_thread *self = lgc_need_thread();

	lgc_guard();
	base->mem_base = self == primordial ? GC_stackbottom : self->bottom;
	return (void *)self->handle;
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

	lgc_guard();
	if (self->registered && !self->finished)
		return GC_DUPLICATE;
	self->registered = true;
	self->finished = false;
	lk_set_guest(self->kgc, false);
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

	if (!self) {
		early_stack = (struct lk_stack){ (uintptr_t)stack, (uintptr_t)stack + size };
		return;
	}

	lgc_guard();
	self->announced_low = stack;
	self->announced_high = (char *)stack + size;
	use_stack(self, self->bottom);
}

/* clang-format off */
LGC_CALLBACK_ACCESSORS(sp_corrector_fn *, sp_corrector, sp_corrector)
/* clang-format on */
