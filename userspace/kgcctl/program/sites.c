// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/program/program.h"

static const struct names our_libraries = NAMES("*/libgc.so*", "*/libkgc.so*", "*/kgc/d/*.so");

/* In a program that has the library linked in. */
static const struct names our_functions =
	NAMES("GC_*", "kgc_*", "lk_*", "lgc_*", "close_source*", "alloc_large*",
	      "alloc_uncollectable*", "malloc_slowly*", "malloc_in_next_run*", "allocate",
	      "allocate.*", "attempt", "retry", "serve", "kgc.*", "_DT*3kgc9collector*");

/* They are on every stack, and so tell none from another. */
static const struct names wrappers = NAMES(
	"kgc_alloc", "GC_*", "operator new*", "gc::operator new*", "*gc_allocator*::allocate*",
	"*traceable_allocator<*::allocate*", "*GC_selective_alloc*", "__crystal_malloc*",
	"__crystal_realloc*", "[*]GC::*", "[*]Pointer(*alloc<*", "malloc", "malloc_atomic",
	"realloc", "scm_gc_malloc*", "scm_inline_gc_*");

/* The sources of a language's own containers and strings, which allocate on their caller's behalf. */
static const struct names library_sources = NAMES("/usr/include/*", "/usr/local/include/*",
						  "*/lib/crystal/*", "*/share/crystal/*",
						  "*/libguile/*", "*/include/d/*");
/* Where a runtime's functions have no sources: its libraries, and its names if it is linked in. */
static const struct names runtimes = NAMES("*/libdruntime-*", "*/libphobos2*", "*/libgphobos*");
static const struct names runtime_functions = NAMES("gc_*", "_d_*", "_aa*", "rt.*", "core.*");
static const struct names start_up = NAMES("__libc_start_*", "start_thread", "*clone3");

static bool matches(const struct names *patterns, const char *text)
{
	for (size_t i = 0; i < patterns->count; i++)
		if (!fnmatch(patterns->list[i], text, 0))
			return true;
	return false;
}

static const json_t *outermost_call(struct program *program, uint64_t address)
{
	const json_t *calls = symbols_calls(program, address);

	return json_array_get(calls, json_array_size(calls) - 1);
}

static bool is_in(struct program *program, const struct names *libraries, const json_t *call)
{
	const json_t *index = json_object_get(call, "module");
	const json_t *module = json_array_get(symbols_modules(program), json_integer_value(index));

	return index && matches(libraries, string_of(module, "path"));
}

static unsigned int first_frame(struct program *program, const struct lk_site *site)
{
	bool shared = site->depth &&
		      is_in(program, &our_libraries, outermost_call(program, site->frames[0]));
	unsigned int first;

	for (first = 0; first < site->depth; first++) {
		const json_t *call = outermost_call(program, site->frames[first]);

		if (shared ? !is_in(program, &our_libraries, call) :
			     !matches(&our_functions, string_of(call, "function")))
			break;
	}
	return first;
}

json_t *site_calls(struct program *program, const struct lk_site *site)
{
	json_t *calls = json_array();

	for (unsigned int i = first_frame(program, site); i < site->depth; i++)
		json_array_extend(calls, symbols_calls(program, site->frames[i]));
	while (json_array_size(calls) > 1 &&
	       matches(&wrappers, string_of(json_array_get(calls, 0), "function")))
		json_array_remove(calls, 0);
	if (!json_array_size(calls))
		json_array_append_new(calls, json_pack("{s:s}", "function", "(no stack)"));
	return calls;
}

static bool is_own(const json_t *call)
{
	if (flag_of(call, "jit"))
		return true;
	return *string_of(call, "file") && !matches(&library_sources, string_of(call, "file")) &&
	       !matches(&start_up, string_of(call, "function"));
}

json_t *site_own_calls(struct program *program, const struct lk_site *site)
{
	json_t *calls = site_calls(program, site), *call;
	bool from_jit = flag_of(json_array_get(calls, json_array_size(calls) - 1), "jit");
	size_t first;

	json_array_foreach(calls, first, call) {
		if (is_in(program, &runtimes, call) ||
		    matches(&runtime_functions, string_of(call, "function")))
			continue;
		/* With no source it may be the program's own, unless it is below a JIT's code. */
		if (is_own(call) || (!from_jit && !*string_of(call, "file")))
			break;
	}
	if (is_own(json_array_get(calls, first)))
		while (first--)
			json_array_remove(calls, 0);
	return calls;
}

void site_describe(struct program *program, const struct lk_site *site, json_t *object)
{
	json_t *calls = site_own_calls(program, site), *call = json_array_get(calls, 0);
	char *place = call_place(call);

	json_object_set_new(object, "allocated_by", json_string(string_of(call, "function")));
	if (*place)
		json_object_set_new(object, "allocated_at", json_string(place));
	free(place);
	json_decref(calls);
}

char *call_place(const json_t *call)
{
	const char *file = string_of(call, "file");

	return *file ? xasprintf("%s:%" PRIu64, basename(file), number_of(call, "line")) :
		       xasprintf("%s", "");
}
