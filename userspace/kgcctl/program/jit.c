// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A perf map file has a line "START SIZE NAME" for each piece of code, with numbers in hexadecimal. */
#include <fnmatch.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "kgcctl/program/program.h"

#define MAX_FILE_BYTES (64 << 20)

struct piece {
	uint64_t start;
	uint64_t size;
	const char *name;
};

/* The names are in @text. */
static struct {
	const struct program *program;
	char *text;
	struct piece *pieces;
	size_t count;
} jit;

static void add_piece(char *line)
{
	struct piece piece = { .start = strtoull(line, &line, 16) };

	piece.size = strtoull(line, &line, 16);
	if (*line != ' ' || !piece.size)
		return;
	line[strcspn(line, "\r")] = '\0';
	piece.name = line + strspn(line, " ");
	jit.pieces = xgrow(jit.pieces, jit.count + 1, sizeof(piece));
	jit.pieces[jit.count++] = piece;
}

/* A line without its end is still being written. */
static void read_map(const struct program *program)
{
	int fd = files_open_perf_map(program);

	jit.program = program;
	jit.count = 0;
	if (fd < 0)
		return;
	free(jit.text);
	jit.text = xcalloc(MAX_FILE_BYTES + 1, 1);
	if (read(fd, jit.text, MAX_FILE_BYTES) == MAX_FILE_BYTES)
		say("only the first %d MiB of the perf map file are used", MAX_FILE_BYTES >> 20);
	close(fd);
	for (char *line = jit.text, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		add_piece(line);
	}
}

/* A symbol's value counts from the start of its section. */
static char *procedure_in(Elf *elf, uint64_t offset)
{
	GElf_Shdr table, text;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &table) || table.sh_type != SHT_SYMTAB)
			continue;
		for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++)
			if (gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &text) &&
			    offset - text.sh_offset - symbol.st_value < symbol.st_size)
				return elf_strptr(elf, table.sh_link, symbol.st_name);
	}
	return NULL;
}

/* Guile gives "0xADDRESS,+LENGTH" of the bytecode, which is in an ELF file if it was compiled ahead. */
static char *guile_name(const struct program *program, const char *name)
{
	const char *maps = program->maps, *procedure, *file;
	uint64_t address = strtoull(name, NULL, 16);
	char *result;
	struct mapping mapping;
	bool found = false;
	Elf *elf;
	int fd;

	while (!found && next_mapping(&maps, &mapping))
		found = address >= mapping.start && address < mapping.end;
	fd = found && *mapping.path == '/' ? files_open_mapped(program, &mapping) : -1;
	if (fd < 0)
		return NULL;
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ, NULL);
	procedure = procedure_in(elf, address - mapping.start + mapping.offset);
	file = (const char *)memrchr(mapping.path, '/', mapping.path_length) + 1;
	result = procedure ? xasprintf("%.200s in %.*s", *procedure ? procedure : "(lambda)",
				       (int)(mapping.path + mapping.path_length - file), file) :
			     NULL;
	elf_end(elf);
	close(fd);
	return result;
}

/* Where code was replaced, the last line is right. */
char *jit_name(const struct program *program, uint64_t address)
{
	if (jit.program != program)
		read_map(program);
	for (size_t i = jit.count; i--;) {
		const char *name = jit.pieces[i].name;

		if (address - jit.pieces[i].start < jit.pieces[i].size && *name)
			return fnmatch("0x*,+*", name, 0) ? demangle(name) :
							    guile_name(program, name);
	}
	return NULL;
}
