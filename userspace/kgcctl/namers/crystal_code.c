// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Looks for the few x86-64 instructions that LLVM makes of an allocation: a constant size in %rdi, a
 * call of the allocator, and later a constant that is stored through a register. Bytes can look like
 * those by chance, so crystal.c believes only the stores that the debugging information puts in a `new`.
 */
#include <gelf.h>
#include <string.h>

#include "kgcctl/namers/namers.h"

/* From an allocation to its store; and the most that is read around any one place. */
#define MAX_DISTANCE 2048
#define MARGIN 24
#define MAX_STORES (1 << 18)

enum allocator {
	NO_ALLOCATOR,
	ALLOCATES_POINTERS,
	ALLOCATES_DATA,
};

/* @allocators has the addresses of their code, and of their slots in the GOT. */
struct scan {
	Elf *elf;
	uint64_t bias;
	struct map allocators;
	struct crystal_store next;
	const uint8_t *allocated_at;
};

static int32_t int_at(const uint8_t *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static void note_allocator(struct scan *scan, Elf_Scn *table, size_t index, uint64_t slot)
{
	GElf_Shdr header;
	GElf_Sym symbol;
	const char *name;

	if (!gelf_getshdr(table, &header) ||
	    !gelf_getsym(elf_getdata(table, NULL), (int)index, &symbol))
		return;
	name = elf_strptr(scan->elf, header.sh_link, symbol.st_name) ?: "";
	if (!strcmp(name, "GC_malloc") || !strcmp(name, "__crystal_malloc64"))
		*map_at(&scan->allocators, slot ?: symbol.st_value) = ALLOCATES_POINTERS;
	if (!strcmp(name, "GC_malloc_atomic") || !strcmp(name, "__crystal_malloc_atomic64"))
		*map_at(&scan->allocators, slot ?: symbol.st_value) = ALLOCATES_DATA;
}

static void find_allocators(struct scan *scan)
{
	GElf_Shdr header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(scan->elf, section));) {
		Elf_Data *data;

		if (!gelf_getshdr(section, &header) ||
		    (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_RELA))
			continue;
		data = elf_getdata(section, NULL);
		for (int i = 0; header.sh_type == SHT_SYMTAB && gelf_getsym(data, i, &symbol); i++)
			note_allocator(scan, section, i, 0);
		for (int i = 0; header.sh_type == SHT_RELA && gelf_getrela(data, i, &relocation);
		     i++)
			note_allocator(scan, elf_getscn(scan->elf, header.sh_link),
				       GELF_R_SYM(relocation.r_info), relocation.r_offset);
	}
}

/* Where the file has MARGIN bytes for @address, or NULL. */
static const uint8_t *bytes_at(Elf *elf, uint64_t address)
{
	size_t size, count;
	const char *file = elf_rawfile(elf, &size);
	GElf_Phdr segment;

	for (int i = 0; file && !elf_getphdrnum(elf, &count) && i < count; i++)
		if (gelf_getphdr(elf, i, &segment) && segment.p_type == PT_LOAD &&
		    address - segment.p_vaddr < segment.p_filesz &&
		    segment.p_offset + (address - segment.p_vaddr) < size - MARGIN)
			return (const uint8_t *)file +
			       (segment.p_offset + (address - segment.p_vaddr));
	return NULL;
}

/* An entry of the PLT is `jmp *SLOT(%rip)`, perhaps after `endbr64` and `bnd`. */
static enum allocator allocator_at(struct scan *scan, uint64_t address)
{
	const uint8_t *code = bytes_at(scan->elf, address), *jump = code;

	if (!code)
		return NO_ALLOCATOR;
	jump += memcmp(jump, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4;
	jump += *jump == 0xf2;
	if (!memcmp(jump, "\xff\x25", 2))
		address += jump - code + 6 + int_at(jump + 2);
	return *map_at(&scan->allocators, address);
}

/* `mov $SIZE,%edi`, or without optimization `add $SIZE,%rdi`, before a call and any spill of %rdi. */
static int32_t size_before(const uint8_t *call)
{
	if (!memcmp(call - 4, "\x48\x89\x3c\x24", 4))
		call -= 4;
	else if (!memcmp(call - 5, "\x48\x89\x7c\x24", 4))
		call -= 5;
	else if (!memcmp(call - 8, "\x48\x89\xbc\x24", 4))
		call -= 8;
	if (call[-5] == 0xbf || !memcmp(call - 7, "\x48\x81\xc7", 3))
		return int_at(call - 4);
	return memcmp(call - 4, "\x48\x83\xc7", 3) ? 0 : call[-1];
}

static void note_call(struct scan *scan, const uint8_t *call, uint64_t address)
{
	struct crystal_allocation *recent = scan->next.recent;
	int32_t bytes = size_before(call);
	enum allocator allocator = bytes > 0 ? allocator_at(scan, address + 5 + int_at(call + 1)) :
					       NO_ALLOCATOR;

	if (!allocator)
		return;
	memmove(recent + 1, recent, (CRYSTAL_RECENT - 1) * sizeof(*recent));
	*recent = (struct crystal_allocation){ scan->bias + address, bytes,
					       allocator == ALLOCATES_DATA };
	scan->allocated_at = call;
}

/* The length of the operand `(%REGISTER)` with register 0 as the other, or 0. Not %rsp. */
static int plain_operand(const uint8_t *operand, uint8_t prefix)
{
	bool high = (prefix & 0xf1) == 0x41;

	if (*operand == 0x04)
		return high && operand[1] == 0x24 ? 2 : 0;
	if (*operand == 0x45)
		return operand[1] ? 0 : 2;
	return *operand < 8 && *operand != 0x05;
}

/* `mov $ID,(%REGISTER)`, or `movaps CONSTANT(%rip),%xmm0` and `movups %xmm0,(%rax)`. Otherwise 0. */
static uint32_t id_stored(Elf *elf, const uint8_t *code, uint64_t address)
{
	int length = *code == 0xc7 ? plain_operand(code + 1, code[-1]) : 0;
	const uint8_t *constant = NULL;

	if (length)
		return int_at(code + 1 + length);
	if (!memcmp(code, "\x0f\x11\x00", 3) && !memcmp(code - 7, "\x0f\x28\x05", 3))
		constant = bytes_at(elf, address + int_at(code - 4));
	return constant ? int_at(constant) : 0;
}

void crystal_find_stores(Elf *elf, uint64_t bias, struct crystal_store **by_id)
{
	struct scan scan = { .elf = elf, .bias = bias };
	size_t nr_stores = 0;
	GElf_Shdr header;
	GElf_Ehdr file;

	if (!gelf_getehdr(elf, &file) || file.e_machine != EM_X86_64)
		return;
	find_allocators(&scan);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const Elf_Data *data = NULL;

		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR)
			data = elf_getdata(section, NULL);
		scan.allocated_at = NULL;
		for (size_t at = MARGIN; data && data->d_buf && at + MARGIN < data->d_size; at++) {
			const uint8_t *code = (const uint8_t *)data->d_buf + at;
			uint32_t id;

			if (*code == 0xe8)
				note_call(&scan, code, header.sh_addr + at);
			if (!scan.allocated_at || code - scan.allocated_at > MAX_DISTANCE)
				continue;
			id = id_stored(elf, code, header.sh_addr + at);
			if (!id || id >= CRYSTAL_MAX_IDS || nr_stores++ >= MAX_STORES)
				continue;
			scan.next.address = bias + header.sh_addr + at;
			scan.next.next = by_id[id];
			by_id[id] = xcalloc(1, sizeof(scan.next));
			*by_id[id] = scan.next;
		}
	}
	map_clear(&scan.allocators);
}
