// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Where a heap's process stands among the others: its parent, its service and its descendants. */

#include <string.h>

#include "kgcctl/reach/reach.h"

static struct text pid_text(uint32_t pid)
{
	struct text text;

	snprintf(text.s, sizeof(text.s), "%u", pid);
	return text;
}

/* @known has the answers so far, and keeps this one. */
static json_t *kin_of(uint32_t pid, json_t *known)
{
	json_t *kin = json_object_get(known, pid_text(pid).s);
	struct process *process;
	uint32_t parent;
	char *service;

	if (kin)
		return kin;
	process = process_open(pid);
	parent = process_parent(pid);
	service = process_unit(process);
	kin = json_pack("{s:I, s:b, s:b}", "parent", (json_int_t)parent, "has_heap",
			panel_is_marked(process), "in_unit", !!service);
	service = service ?: process_thread_name(process, pid);
	json_object_set_new(kin, "service", json_text(service ?: ""));
	json_object_set_new(known, pid_text(pid).s, kin);
	free(service);
	process_close(process);
	return kin;
}

/* Outside systemd, a family goes by the name of its eldest. Workers often change theirs. */
static json_t *service_of(uint32_t pid, json_t *known)
{
	json_t *kin = kin_of(pid, known);

	/* Ids that are reused while we look could make a circle. */
	for (size_t steps = 0; !flag_of(kin, "in_unit") && steps < json_object_size(known);
	     steps++) {
		json_t *parent = kin_of(number_of(kin, "parent"), known);

		if (!flag_of(parent, "has_heap"))
			break;
		kin = parent;
	}
	return json_object_get(kin, "service");
}

void add_kin(json_t *heaps)
{
	json_t *known = json_object(), *heap;
	size_t i;

	json_array_foreach(heaps, i, heap) {
		uint32_t pid = number_of(heap, "pid");

		json_object_set(heap, "parent", json_object_get(kin_of(pid, known), "parent"));
		json_object_set(heap, "service", service_of(pid, known));
	}
	json_decref(known);
}

uint32_t *family_ids(uint32_t eldest)
{
	uint32_t *all = process_ids(), *parents, *family;
	size_t nr_all = 0, count = 1;

	while (all[nr_all])
		nr_all++;
	parents = xcalloc(nr_all, sizeof(*parents));
	for (size_t i = 0; i < nr_all; i++)
		parents[i] = all[i] == eldest ? 0 : process_parent(all[i]);

	family = xcalloc(nr_all + 2, sizeof(*family));
	family[0] = eldest;
	for (size_t next = 0; next < count; next++)
		for (size_t i = 0; i < nr_all; i++)
			if (parents[i] == family[next])
				family[count++] = all[i];
	free(parents);
	free(all);
	return family;
}
