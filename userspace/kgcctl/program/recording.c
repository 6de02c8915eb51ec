// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kgcctl/program/program.h"

#define MAX_MAPS_BYTES (64 << 20)
#define MAX_BATCH_BYTES (1 << 20)

/* The sections of one type. There is a null after the last byte. */
struct part {
	char *bytes;
	size_t size;
};

/* clang-format off */
static const struct {
	size_t unit;
	size_t limit;
} shapes[LK_NR_SECTION_TYPES] = {
	[LK_SECTION_END] = { sizeof(uint32_t), 1 },
	[LK_SECTION_MAPS] = { 1, MAX_MAPS_BYTES },
	[LK_SECTION_KIND_NAMES] = { LK_KIND_NAME_BYTES, KGC_MAX_KINDS },
	[LK_SECTION_PROFILE] = { sizeof(struct lk_profile_head), 1 },
	[LK_SECTION_SITES] = { sizeof(struct lk_site), LK_MAX_SITES },
	[LK_SECTION_SAMPLES] = { sizeof(struct lk_sample), LK_MAX_SAMPLES },
	[LK_SECTION_RECORDS] = { sizeof(struct kgc_walk_record),
				 MAX_BATCH_BYTES / sizeof(struct kgc_walk_record) },
	[LK_SECTION_EXCERPTS] = { sizeof(struct lk_excerpt), LK_MAX_EXCERPTS },
};

/* clang-format on */

static _Noreturn void reject(const struct recording *recording, const char *problem)
{
	die(STATUS_FAILED, "%s is damaged: %s", recording->name, problem);
}

static bool read_bytes(const struct recording *recording, void *to, size_t size)
{
	while (size) {
		ssize_t length = read(recording->fd, to, size);

		if (!length)
			return false;
		if (length > 0) {
			to += length;
			size -= length;
		} else if (errno != EAGAIN && errno != EINTR) {
			die(STATUS_FAILED, "cannot read %s: %s", recording->name, strerror(errno));
		} else if (wait_readable(recording->fd, now_ns() + recording->args->timeout_ns) !=
			   EVENT_MESSAGE) {
			die_unanswered(recording->args);
		}
	}
	return true;
}

static bool read_head(const struct recording *recording, struct program *program)
{
	static const char magic[16] = LK_RECORDING_MAGIC;
	struct lk_recording_head head = {};
	bool whole = read_bytes(recording, &head, sizeof(head));

	if ((whole || *head.magic) && memcmp(head.magic, magic, sizeof(magic)) != 0)
		die(STATUS_FAILED, "%s is not a recording of kgc's", recording->name);
	if (whole && (!head.version || head.version > LK_RECORDING_VERSION))
		die(STATUS_FAILED, "%s is of version %u, and this kgcctl reads versions 1 to %u",
		    recording->name, head.version, LK_RECORDING_VERSION);
	program->collections = head.collections;
	program->recorder = head.pid;
	return whole;
}

static bool read_section(const struct recording *recording, struct part *parts)
{
	struct lk_section section;
	struct part *part;

	if (!read_bytes(recording, &section, sizeof(section)))
		return false;
	if (section.type >= LK_NR_SECTION_TYPES)
		reject(recording, "a section of unknown type");
	part = &parts[section.type];
	if (section.bytes % shapes[section.type].unit ||
	    (part->size + section.bytes) / shapes[section.type].unit > shapes[section.type].limit)
		reject(recording, "a section of impossible length");
	/* A program could send these for ever, and no limit would be reached. */
	if (!section.bytes)
		reject(recording, "an empty section");

	part->bytes = xgrow(part->bytes, part->size + section.bytes + 1, 1);
	if (!read_bytes(recording, part->bytes + part->size, section.bytes))
		return false;
	part->size += section.bytes;
	part->bytes[part->size] = '\0';
	return true;
}

static int compare_excerpts(const void *a, const void *b)
{
	const struct lk_excerpt *x = a, *y = b;

	return (x->object > y->object) - (x->object < y->object);
}

static void keep_excerpts(struct part *part, struct program *program)
{
	program->excerpts = (void *)part->bytes;
	program->nr_excerpts = part->size / sizeof(struct lk_excerpt);
	part->bytes = NULL;
	if (program->nr_excerpts)
		qsort(program->excerpts, program->nr_excerpts, sizeof(struct lk_excerpt),
		      compare_excerpts);
}

bool program_excerpt(const struct program *program, uint64_t address, void *bytes)
{
	const struct lk_excerpt key = { .object = address }, *found = NULL;

	if (program->nr_excerpts)
		found = bsearch(&key, program->excerpts, program->nr_excerpts, sizeof(key),
				compare_excerpts);
	if (found)
		memcpy(bytes, found->bytes, sizeof(found->bytes));
	return found;
}

static void hand_over(struct recording *recording, struct part *parts, struct program *program)
{
	const struct part *names = &parts[LK_SECTION_KIND_NAMES],
			  *head = &parts[LK_SECTION_PROFILE];
	const char *fault;

	memcpy(&recording->error, parts[LK_SECTION_END].bytes, sizeof(recording->error));
	if (names->size)
		memcpy(program->kind_names, names->bytes, names->size);
	if (head->size)
		memcpy(&program->profile, head->bytes, head->size);
	program->profile.nr_sites = parts[LK_SECTION_SITES].size / sizeof(struct lk_site);
	program->profile.nr_samples = parts[LK_SECTION_SAMPLES].size / sizeof(struct lk_sample);
	program->sites = (void *)parts[LK_SECTION_SITES].bytes;
	program->samples = (void *)parts[LK_SECTION_SAMPLES].bytes;
	parts[LK_SECTION_SITES].bytes = NULL;
	parts[LK_SECTION_SAMPLES].bytes = NULL;
	keep_excerpts(&parts[LK_SECTION_EXCERPTS], program);
	/* The kernel's word on a living process is better than its own. */
	if (!program->process) {
		program->maps = parts[LK_SECTION_MAPS].bytes;
		parts[LK_SECTION_MAPS].bytes = NULL;
	}
	fault = program_check(program);
	if (fault)
		reject(recording, fault);
}

bool recording_read(struct recording *recording, struct program *program)
{
	struct part parts[LK_NR_SECTION_TYPES] = {}, *batch = &parts[LK_SECTION_RECORDS];
	bool whole = read_head(recording, program);

	while (whole && !parts[LK_SECTION_END].size) {
		whole = read_section(recording, parts);
		if (batch->size && recording->take)
			recording->take((void *)batch->bytes,
					batch->size / sizeof(struct kgc_walk_record),
					recording->data);
		batch->size = 0;
	}
	if (whole)
		hand_over(recording, parts, program);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		free(parts[i].bytes);
	return whole;
}

struct program *recording_load(struct recording *recording)
{
	struct program *program = xcalloc(1, sizeof(*program));
	struct stat file;

	recording->name = recording->args->from;
	recording->fd = open(recording->name, O_RDONLY | O_CLOEXEC);
	if (recording->fd < 0 || fstat(recording->fd, &file))
		die(STATUS_FAILED, "cannot open %s: %s", recording->name, strerror(errno));
	program->recorded = file.st_mtime;
	program->owner = file.st_uid;
	if (!recording_read(recording, program))
		reject(recording, "it is cut short");
	close(recording->fd);
	return program;
}
