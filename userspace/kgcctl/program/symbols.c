// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kgcctl/program/lines.h"
#include "kgcctl/program/program.h"

#define MAX_MODULES 4096
#define DELETED " (deleted)"

/* @elf is NULL if the file cannot be had, or is no longer the one that was mapped. */
struct module {
	char *path;
	uint64_t start;
	uint64_t end;
	uint64_t bias;
	Dwfl_Module *elf;
};

/* @calls has the answers so far, by address. */
struct symbols {
	struct module modules[MAX_MODULES];
	size_t nr_modules;
	json_t *list;
	json_t *calls;
};

static void add_module(struct program *program, Dwfl *dwfl, const struct mapping *first,
		       uint64_t end)
{
	struct symbols *symbols = program->symbols;
	struct module *module = &symbols->modules[symbols->nr_modules++];
	char *path = xasprintf("%.*s", first->path_length, first->path);
	int fd = files_open_mapped(program, first);

	*module = (struct module){ path, first->start, end, first->start, NULL };
	if (fd >= 0)
		module->elf = dwfl_report_elf(dwfl, path, path, fd, first->start, false);
	if (module->elf) {
		/* Only the file knows how far its zeroed variables reach. */
		dwfl_module_info(module->elf, NULL, NULL, &module->end, NULL, NULL, NULL, NULL);
		dwfl_module_getelf(module->elf, &module->bias);
	} else if (fd >= 0) {
		close(fd);
	}
	json_array_append_new(symbols->list,
			      json_pack("{s:o, s:o, s:o}", "path", json_text(path), "start",
					json_u64(module->start), "end", json_u64(module->end)));
}

static bool same_file(const struct mapping *a, const struct mapping *b)
{
	return a->path_length == b->path_length && !memcmp(a->path, b->path, a->path_length);
}

/* A module is a file that is mapped from its start, with code in it. */
static void find_modules(struct program *program, Dwfl *dwfl)
{
	const char *maps = program->maps, *rest;
	struct mapping first, next;

	while (program->symbols->nr_modules < MAX_MODULES && next_mapping(&maps, &first)) {
		bool code = first.executable;
		uint64_t end = first.end;

		if (first.offset || *first.path != '/')
			continue;
		for (rest = maps; next_mapping(&rest, &next) && same_file(&first, &next);
		     maps = rest) {
			code |= next.executable;
			end = next.end;
		}
		if (code)
			add_module(program, dwfl, &first, end);
	}
}

static struct symbols *symbols_of(struct program *program)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	Dwfl *dwfl;

	if (program->symbols)
		return program->symbols;
	/* libdw would send the program's build ids to that server, and wait for it. */
	unsetenv("DEBUGINFOD_URLS");
	dwfl = dwfl_begin(&callbacks);
	if (!dwfl)
		die(STATUS_FAILED, "cannot read symbols: %s", dwfl_errmsg(-1));
	program->symbols = xcalloc(1, sizeof(struct symbols));
	program->symbols->list = json_array();
	program->symbols->calls = json_object();
	find_modules(program, dwfl);
	dwfl_report_end(dwfl, NULL, NULL);
	return program->symbols;
}

static const struct module *module_at(const struct symbols *symbols, uint64_t address)
{
	for (size_t i = 0; i < symbols->nr_modules; i++)
		if (address >= symbols->modules[i].start && address < symbols->modules[i].end)
			return &symbols->modules[i];
	return NULL;
}

/* libdw offers the nearest symbol, which in a stripped file is some other's. */
static const char *symbol_at(const struct module *module, uint64_t address)
{
	const char *name = NULL;
	GElf_Off offset = 0;
	GElf_Sym symbol = {};

	if (module->elf)
		name = dwfl_module_addrinfo(module->elf, address, &offset, &symbol, NULL, NULL,
					    NULL);
	return name && *name && offset < symbol.st_size ? name : NULL;
}

static char *offset_name(const struct module *module, uint64_t address)
{
	const char *name = strrchr(module->path, '/') + 1;
	const char *deleted = strstr(name, DELETED);

	return xasprintf("%.*s+0x%" PRIx64, (int)(deleted ? deleted - name : strlen(name)), name,
			 address - module->bias);
}

char *symbols_variable(struct program *program, uint64_t address)
{
	const struct module *module = module_at(symbols_of(program), address);
	const char *symbol;

	if (!module)
		return NULL;
	symbol = symbol_at(module, address);
	return symbol ? demangle(symbol) : offset_name(module, address);
}

/* NULL unless the module is the executable. */
static const char *thread_local_in(Dwfl_Module *module, uint64_t offset)
{
	int count = module ? dwfl_module_getsymtab(module) : 0;
	const char *found = NULL;
	bool has_main = false;

	for (int i = 1; i < count; i++) {
		GElf_Addr address;
		GElf_Sym entry;
		const char *name = dwfl_module_getsym_info(module, i, &entry, &address, NULL, NULL,
							   NULL);

		if (!name || entry.st_shndx == SHN_UNDEF)
			continue;
		has_main |= !strcmp(name, "main");
		if (GELF_ST_TYPE(entry.st_info) == STT_TLS &&
		    offset - entry.st_value < entry.st_size)
			found = name;
	}
	return has_main ? found : NULL;
}

char *symbols_thread_local(struct program *program, uint64_t offset)
{
	const struct symbols *symbols = symbols_of(program);

	for (size_t i = 0; i < symbols->nr_modules; i++) {
		const char *symbol = thread_local_in(symbols->modules[i].elf, offset);

		if (symbol)
			return demangle(symbol);
	}
	return xasprintf("(thread-local data)+0x%" PRIx64, offset);
}

/* A return address is that of the instruction after the call, which may be another line's. */
static json_t *find_calls(const struct program *program, uint64_t address)
{
	const struct symbols *symbols = program->symbols;
	const struct module *module = module_at(symbols, address - 1);
	const char *symbol = module ? symbol_at(module, address - 1) : NULL;
	json_t *calls = lines_at(module ? module->elf : NULL, address - 1), *call;
	json_t *outermost = json_array_get(calls, json_array_size(calls) - 1);
	char *name = NULL;
	size_t i;

	if (symbol)
		name = demangle(symbol);
	else if (!module)
		name = jit_name(program, address - 1);
	else if (!*string_of(outermost, "function"))
		name = offset_name(module, address - 1);
	if (!module && name)
		json_object_set_new(outermost, "jit", json_true());
	else if (!module)
		name = xasprintf("0x%" PRIx64, address - 1);
	if (name)
		json_object_set_new(outermost, "function", json_text(name));
	free(name);
	if (module)
		json_array_foreach(calls, i, call)
			json_object_set_new(call, "module",
					    json_integer(module - symbols->modules));
	return calls;
}

json_t *symbols_calls(struct program *program, uint64_t address)
{
	struct symbols *symbols = symbols_of(program);
	char key[24];

	snprintf(key, sizeof(key), "%" PRIx64, address);
	if (!json_object_get(symbols->calls, key))
		json_object_set_new(symbols->calls, key, find_calls(program, address));
	return json_object_get(symbols->calls, key);
}

json_t *symbols_modules(struct program *program)
{
	return symbols_of(program)->list;
}

void symbols_for_each(struct program *program, void (*fn)(const struct symbol *symbol))
{
	const struct symbols *symbols = symbols_of(program);

	for (size_t i = 0; i < symbols->nr_modules; i++) {
		Dwfl_Module *module = symbols->modules[i].elf;
		int count = module ? dwfl_module_getsymtab(module) : 0;

		for (int index = 1; index < count; index++) {
			GElf_Addr address;
			GElf_Sym entry;
			const char *name = dwfl_module_getsym_info(module, index, &entry, &address,
								   NULL, NULL, NULL);

			if (name && entry.st_shndx != SHN_UNDEF)
				fn(&(struct symbol){ name, address, entry.st_size });
		}
	}
}

Elf *symbols_file(struct program *program, uint64_t address, uint64_t *bias)
{
	const struct module *module = module_at(symbols_of(program), address);

	return module && module->elf ? dwfl_module_getelf(module->elf, bias) : NULL;
}
