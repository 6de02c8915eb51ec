// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dwarf.h>
#include <stdlib.h>
#include <string.h>
/* Debian has it in a folder, and Fedora does not. */
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif
#undef ARRAY_SIZE

#include "kgcctl/program/lines.h"
#include "kgcctl/program/program.h"

#define MAX_NAME_BYTES 1024
#define MAX_SCOPES 64

/* The demanglers call these two. libiberty's own come with an xcalloc() that would clash with ours. */
void *xmalloc(size_t size)
{
	return xgrow(NULL, size, 1);
}

void *xrealloc(void *memory, size_t size)
{
	return xgrow(memory, size, 1);
}

char *demangle(const char *symbol)
{
	char *name = xasprintf("%.*s", MAX_NAME_BYTES, symbol), *version = strstr(name, "@@");
	char *plain;

	if (version)
		*version = '\0';
	plain = strncmp(name, "_D", 2) ? cplus_demangle_v3(name, DMGL_PARAMS | DMGL_ANSI) :
					 dlang_demangle(name, DMGL_PARAMS);
	if (!plain)
		return name;
	free(name);
	plain[strnlen(plain, MAX_NAME_BYTES)] = '\0';
	return plain;
}

/* LLVM writes no table of the units' addresses, and libdw finds none without it. */
static Dwarf_Die *unit_at(Dwfl_Module *module, uint64_t address, Dwarf_Addr *bias)
{
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);

	if (unit && dwarf_haspc(unit, address - *bias) > 0)
		return unit;
	for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
		if (dwarf_haspc(unit, address - *bias) > 0)
			break;
	return unit;
}

static bool may_hold_functions(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return tag == DW_TAG_namespace || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_module;
}

/* Fills @scopes with those around @pc, outermost first, and returns how many there are. */
static int find_scopes(Dwarf_Die *unit, Dwarf_Addr pc, Dwarf_Die *scopes)
{
	int depth = 0, found = 0;
	bool more = !dwarf_child(unit, scopes);

	while (more) {
		bool holds = dwarf_haspc(&scopes[depth], pc) > 0;

		if (holds)
			found = depth + 1;
		if ((holds || may_hold_functions(&scopes[depth])) && depth + 1 < MAX_SCOPES &&
		    !dwarf_child(&scopes[depth], &scopes[depth + 1])) {
			depth++;
			continue;
		}
		while ((more = depth >= found) && dwarf_siblingof(&scopes[depth], &scopes[depth]))
			depth--;
	}
	return found;
}

static void set_place(json_t *call, const char *file, uint64_t line)
{
	if (!file)
		return;
	json_object_set_new(call, "file", json_text(file));
	json_object_set_new(call, "line", json_u64(line));
}

static void set_function(json_t *call, Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	const char *symbol =
		dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
	char *name = demangle(symbol ?: dwarf_diename(function) ?: "");

	json_object_set_new(call, "function", json_text(name));
	free(name);
}

static void set_call_site(json_t *call, Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Word file, line;
	Dwarf_Attribute attribute;
	Dwarf_Files *files;

	if (!dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) &&
	    !dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) &&
	    !dwarf_getsrcfiles(unit, &files, NULL))
		set_place(call, dwarf_filesrc(files, file, NULL, NULL), line);
}

json_t *lines_at(Dwfl_Module *module, uint64_t address)
{
	json_t *call = json_object(), *calls = json_pack("[o]", call);
	Dwarf_Die scopes[MAX_SCOPES], *unit;
	Dwarf_Addr bias = 0;
	Dwarf_Line *line;
	int number = 0;

	unit = module ? unit_at(module, address, &bias) : NULL;
	if (!unit)
		return calls;
	line = dwarf_getsrc_die(unit, address - bias);
	if (line && !dwarf_lineno(line, &number))
		set_place(call, dwarf_linesrc(line, NULL, NULL), number);

	for (int i = find_scopes(unit, address - bias, scopes); i--;) {
		int tag = dwarf_tag(&scopes[i]);

		if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
			set_function(call, &scopes[i]);
		if (tag != DW_TAG_inlined_subroutine)
			continue;
		call = json_object();
		json_array_append_new(calls, call);
		set_call_site(call, unit, &scopes[i]);
	}
	return calls;
}
