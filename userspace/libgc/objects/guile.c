// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What is known here of Guile. */
#include "base/sys.h"
#include "libgc/objects/objects.h"

#include <link.h>
#include <string.h>

#define GUILE "libguile-"
#define SYMBOL_TAG 0x05
#define TEXT_TAG 0x27

/* There is a null after the last character. */
struct text {
	uint64_t tag;
	uint64_t length;
	char latin1[];
};

static bool has_guile;

/* Ends the search with 1 if @address is in libguile, and with -1 if it is in any other file. */
static int is_in_guile(struct dl_phdr_info *file, size_t size, void *address)
{
	for (int i = 0; i < file->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &file->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    (uintptr_t)address - file->dlpi_addr - segment->p_vaddr < segment->p_memsz)
			return strncmp(basename(file->dlpi_name), GUILE, strlen(GUILE)) ? -1 : 1;
	}
	return 0;
}

bool lgc_guile_notice(GC_mark_proc proc)
{
	bool guiles = dl_iterate_phdr(is_in_guile, proc) == 1;

	has_guile |= guiles;
	return guiles;
}

/*
 * Record types, modules and variables are all named by symbols. Their text may be in a compiled file,
 * and an object that only starts as a symbol does may point anywhere.
 */
size_t lgc_guile_name_size(const void *const *object, uint64_t word)
{
	const struct text *text = has_guile && word == SYMBOL_TAG ? object[1] : NULL;

	if (!text || (uintptr_t)text % sizeof(uint64_t) || !lk_is_readable(text) ||
	    text->tag != TEXT_TAG || !lk_is_readable(&text->length) ||
	    text->length >= KGC_PAGE_SIZE || !lk_is_readable(&text->latin1[text->length]))
		return 0;
	return sizeof(*text) + text->length;
}
