// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <unistd.h>

#include "kgcctl/reach/channel.h"
#include "kgcctl/reach/reach.h"

static bool is_denied(const struct process *process)
{
	return process->error == EACCES || process->error == EPERM;
}

static _Noreturn void die_denied(const struct heap *heap)
{
	die_refused(heap->target, heap->process->maps ? EACCES : EPERM,
		    "you may not trace the process");
}

static bool module_has(struct target target)
{
	json_t *heaps = json_array(), *heap;
	bool found = false;
	size_t i;

	module_transport.list(heaps);
	json_array_foreach(heaps, i, heap)
		found |= number_of(heap, "pid") == target.pid;
	json_decref(heaps);
	return found;
}

static void choose_panel(struct heap *heap)
{
	const char *maps = heap->process->maps;
	struct panel panel;

	while (panel_find(heap->process, &maps, &panel)) {
		if (!panel_refresh(&panel)) {
			if (panel_is_foreign(&panel) && !module_has(heap->target))
				die(STATUS_FAILED,
				    "process %u runs another version of kgc: use that version's kgcctl",
				    heap->target.pid);
			continue;
		}
		if (heap->target.id && heap->target.id != panel.head.id)
			continue;
		if (heap->panel)
			die_refused(heap->target, ENOTUNIQ, NULL);
		heap->panel = xcalloc(1, sizeof(panel));
		*heap->panel = panel;
	}
}

struct heap *heap_open(struct target target)
{
	static struct heap heap;

	if (heap.process)
		return &heap;
	heap = (struct heap){ target, &module_transport, process_open(target.pid), NULL };
	choose_panel(&heap);
	if (heap.panel && !heap.panel->head.in_module)
		heap.transport = &user_transport;
	else if (is_denied(heap.process) && !module_has(target) &&
		 (!heap.process->maps || panel_is_marked(heap.process)))
		die_denied(&heap);
	return &heap;
}

struct panel *heap_panel(struct heap *heap)
{
	if (heap->panel && panel_refresh(heap->panel))
		return heap->panel;
	json_decref(heap->transport->describe(heap));
	if (is_denied(heap->process))
		die_denied(heap);
	die(STATUS_FAILED,
	    "process %u shows no panel: it could not make a memfd, has another version of kgc, or /proc is not ours",
	    heap->target.pid);
}

json_t *fetch_heap(struct target target)
{
	struct heap *heap = heap_open(target);

	return heap->transport->describe(heap);
}

json_t *fetch_heaps(void)
{
	json_t *heaps = json_array();

	module_transport.list(heaps);
	user_transport.list(heaps);
	add_kin(heaps);
	return heaps;
}

/* Under Yama, the module shows its heaps to those who may not read their panels. */
size_t count_hidden(const json_t *heaps)
{
	const json_t *pid;
	size_t count = 0, i;

	json_array_foreach(panel_unseen(), i, pid) {
		size_t at = 0;

		while (at < json_array_size(heaps) &&
		       number_of(json_array_get(heaps, at), "pid") != json_integer_value(pid))
			at++;
		count += at == json_array_size(heaps);
	}
	return count ?: process_ids_are_censored();
}

void tell_of_hidden(size_t count)
{
	if (count)
		say("%s%zu process%s hidden from you, with any heaps there; %s",
		    process_ids_are_censored() ? "at least " : "", count,
		    count == 1 ? " is" : "es are",
		    geteuid() ? "run as root to see them" : "that takes CAP_SYS_PTRACE");
}

void die_unanswered(const struct args *args)
{
	const json_t *options = json_object_get(fetch_heap(args->target), "options");

	die(STATUS_TIMEOUT, "process %u did not answer within %s: %s", args->target.pid,
	    duration_text(args->timeout_ns).s,
	    flag_of(options, "attached") ?
		    "it is stopped or has disabled collection, or needs a longer --timeout" :
		    "an idle program answers only if it was started with 'kgcctl run --attach'");
}
