// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdlib.h>
#include <string.h>

#include "kgcctl/formats/formats.h"
#include "kgcctl/formats/pprof.h"

#define MEMBER(type, unit, member) member,
/* A site has at most a function and a file for each call; this is far beyond any real profile. */
#define MAX_STRINGS (1 << 21)

static const char *const members[] = { PPROF_VALUES(MEMBER) };

/* What is left of a message in the file called @name. */
struct reader {
	const char *name;
	const uint8_t *at;
	const uint8_t *end;
};

/* @inside is the content if it has a length, and @value otherwise. */
struct field {
	uint64_t number;
	uint64_t value;
	struct reader inside;
};

static _Noreturn void reject(const struct reader *reader)
{
	die(STATUS_FAILED, "%s is damaged, or is no profile that 'kgcctl profile -o' wrote",
	    reader->name);
}

static uint64_t read_varint(struct reader *reader)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
		value |= (uint64_t)(*reader->at & 0x7f) << shift;
		if (!(*reader->at++ & 0x80))
			return value;
	}
	reject(reader);
}

static bool next_field(struct reader *reader, struct field *field)
{
	uint64_t tag;

	if (reader->at == reader->end)
		return false;
	tag = read_varint(reader);
	*field = (struct field){ tag >> 3, read_varint(reader), { .name = reader->name } };
	if (tag % 8 == WIRE_NUMBER)
		return true;
	if (tag % 8 != WIRE_BYTES || field->value > reader->end - reader->at)
		reject(reader);
	field->inside.at = reader->at;
	reader->at += field->value;
	field->inside.end = reader->at;
	return true;
}

static json_t *read_strings(struct reader profile)
{
	json_t *strings = json_array();
	struct field field;

	while (next_field(&profile, &field)) {
		if (field.number != PROFILE_STRING)
			continue;
		if (!field.inside.at || json_array_size(strings) == MAX_STRINGS ||
		    json_array_append_new(strings,
					  json_stringn((const char *)field.inside.at, field.value)))
			reject(&profile);
	}
	return strings;
}

static void check_version(struct reader profile, const json_t *strings)
{
	struct field field;

	while (next_field(&profile, &field)) {
		const char *comment = json_string_value(json_array_get(strings, field.value)) ?: "";

		if (field.number != PROFILE_COMMENT ||
		    strncmp(comment, PPROF_SIGNATURE, strlen(PPROF_SIGNATURE)) != 0)
			continue;
		comment += strlen(PPROF_SIGNATURE);
		if (strcmp(comment, PPROF_VERSION) != 0)
			die(STATUS_FAILED, "%s is of version %s, and this kgcctl reads version %s",
			    profile.name, comment, PPROF_VERSION);
		return;
	}
	reject(&profile);
}

static void read_label(struct reader label, const json_t *strings, json_t *row)
{
	const char *key = "";
	struct field field;

	while (next_field(&label, &field)) {
		json_t *string = json_array_get(strings, field.value);

		if (field.number == LABEL_KEY)
			key = json_string_value(string) ?: "";
		if (field.number == LABEL_STRING)
			json_object_set(row, strcmp(key, PPROF_PLACE_LABEL) ? "function" : "place",
					string);
	}
}

static json_t *read_sample(struct reader sample, const json_t *strings)
{
	json_t *row = json_object();
	struct field field;
	size_t nr_values = 0;

	while (next_field(&sample, &field)) {
		if (field.number == SAMPLE_VALUE && nr_values < ARRAY_SIZE(members))
			add_to(row, members[nr_values++], field.value);
		if (field.number == SAMPLE_LABEL)
			read_label(field.inside, strings, row);
	}
	if (nr_values != ARRAY_SIZE(members) || !json_object_get(row, "function"))
		reject(&sample);
	return row;
}

json_t *pprof_read(const char *name, const uint8_t *bytes, size_t size)
{
	struct reader profile = { name, bytes, bytes + size };
	json_t *strings = read_strings(profile), *rows = json_array();
	struct field field;

	check_version(profile, strings);
	while (next_field(&profile, &field)) {
		if (field.number != PROFILE_SAMPLE)
			continue;
		if (json_array_size(rows) == LK_MAX_SITES)
			reject(&profile);
		json_array_append_new(rows, read_sample(field.inside, strings));
	}
	json_decref(strings);
	return rows;
}
