// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <zlib.h>

#include "kgcctl/formats/formats.h"
#include "kgcctl/formats/pprof.h"

#define GZIP_WINDOW_BITS (16 + MAX_WBITS)
#define VALUE(type, unit, member) { type, unit, member },

static const struct {
	const char *type, *unit, *member;
} values[] = { PPROF_VALUES(VALUE) };

struct message {
	uint8_t *bytes;
	size_t size;
};

/* The tables give the ids of what has been written. */
struct writer {
	struct program *program;
	struct message profile;
	json_t *strings;
	json_t *functions;
	json_t *locations;
};

static void put_raw(struct message *message, const void *bytes, size_t size)
{
	message->bytes = xgrow(message->bytes, message->size + size, 1);
	memcpy(message->bytes + message->size, bytes, size);
	message->size += size;
}

static void put_varint(struct message *message, uint64_t value)
{
	do {
		uint8_t byte = (value & 0x7f) | (value > 0x7f) << 7;

		put_raw(message, &byte, 1);
		value >>= 7;
	} while (value);
}

static void put_number(struct message *message, unsigned int field, uint64_t value)
{
	put_varint(message, field << 3 | WIRE_NUMBER);
	put_varint(message, value);
}

static void put_bytes(struct message *message, unsigned int field, const void *bytes, size_t size)
{
	put_varint(message, field << 3 | WIRE_BYTES);
	put_varint(message, size);
	put_raw(message, bytes, size);
}

static void put_message(struct message *message, unsigned int field, struct message inner)
{
	put_bytes(message, field, inner.bytes, inner.size);
	free(inner.bytes);
}

/* A message whose fields, from the first on, are these. */
static struct message of_numbers(const uint64_t *numbers, size_t count)
{
	struct message message = {};

	for (size_t i = 0; i < count; i++)
		put_number(&message, i + 1, numbers[i]);
	return message;
}

#define NUMBERS(...)                                  \
	of_numbers((const uint64_t[]){ __VA_ARGS__ }, \
		   ARRAY_SIZE(((const uint64_t[]){ __VA_ARGS__ })))

/* Returns whether it is new. Ids start at 1. */
static bool find_id(json_t *table, const char *key, uint64_t *id)
{
	*id = number_of(table, key);
	if (*id)
		return false;
	*id = json_object_size(table) + 1;
	json_object_set_new(table, key, json_u64(*id));
	return true;
}

/* pprof prints these as they are, so control characters are spelt out here. */
static uint64_t string_index(struct writer *writer, const char *text)
{
	uint64_t id;

	if (find_id(writer->strings, text, &id)) {
		char *safe = escaped_copy(text);

		put_bytes(&writer->profile, PROFILE_STRING, safe, strlen(safe));
		free(safe);
	}
	return id - 1;
}

static uint64_t function_id(struct writer *writer, const json_t *call)
{
	uint64_t name = string_index(writer, string_of(call, "function"));
	uint64_t file = string_index(writer, string_of(call, "file")), id;
	char key[48];

	snprintf(key, sizeof(key), "%" PRIu64 " %" PRIu64, name, file);
	/* Given a system name too, pprof would strip what it takes for the arguments of C++. */
	if (find_id(writer->functions, key, &id))
		put_message(&writer->profile, PROFILE_FUNCTION, NUMBERS(id, name, 0, file));
	return id;
}

/* Each call has a location of its own, inlined or not, since a stack may start among them. */
static uint64_t location_id(struct writer *writer, const json_t *call)
{
	const unsigned int line_field = 4;
	uint64_t function = function_id(writer, call), line = number_of(call, "line"), id;
	uint64_t mapping = json_object_get(call, "module") ? number_of(call, "module") + 1 : 0;
	struct message location;
	char key[72];

	snprintf(key, sizeof(key), "%" PRIu64 " %" PRIu64 " %" PRIu64, function, line, mapping);
	if (find_id(writer->locations, key, &id)) {
		location = NUMBERS(id, mapping);
		put_message(&location, line_field, NUMBERS(function, line));
		put_message(&writer->profile, PROFILE_LOCATION, location);
	}
	return id;
}

static void put_label(struct writer *writer, struct message *sample, const char *key,
		      const char *text)
{
	uint64_t key_index = string_index(writer, key), text_index = string_index(writer, text);

	put_message(sample, SAMPLE_LABEL, NUMBERS(key_index, text_index));
}

static void put_sample(struct writer *writer, const struct lk_site *site, const json_t *row)
{
	json_t *calls = site_calls(writer->program, site), *call;
	json_t *own = site_own_calls(writer->program, site);
	char *place = call_place(json_array_get(own, 0));
	struct message sample = {};
	size_t i;

	json_array_foreach(calls, i, call)
		put_number(&sample, SAMPLE_LOCATION, location_id(writer, call));
	for (i = 0; i < ARRAY_SIZE(values); i++)
		put_number(&sample, SAMPLE_VALUE, number_of(row, values[i].member));
	put_label(writer, &sample, PPROF_PLACE_LABEL, place);
	put_label(writer, &sample, PPROF_LABEL, string_of(json_array_get(own, 0), "function"));
	put_message(&writer->profile, PROFILE_SAMPLE, sample);
	json_decref(calls);
	json_decref(own);
	free(place);
}

static void put_value_type(struct writer *writer, unsigned int field, const char *type,
			   const char *unit)
{
	uint64_t type_index = string_index(writer, type), unit_index = string_index(writer, unit);

	put_message(&writer->profile, field, NUMBERS(type_index, unit_index));
}

/* The last four fields say that the symbols are all here, so pprof looks for none. */
static void put_mappings(struct writer *writer)
{
	const json_t *module;
	size_t i;

	json_array_foreach(symbols_modules(writer->program), i, module) {
		uint64_t path = string_index(writer, string_of(module, "path"));

		put_message(&writer->profile, PROFILE_MAPPING,
			    NUMBERS(i + 1, number_of(module, "start"), number_of(module, "end"), 0,
				    path, 0, true, true, true, true));
	}
}

static void compress_to(FILE *out, const struct message *message)
{
	z_stream stream = { .next_in = message->bytes, .avail_in = message->size };
	int result = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
				  MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
	uint8_t piece[BUFSIZ];

	while (result == Z_OK) {
		stream.next_out = piece;
		stream.avail_out = sizeof(piece);
		result = deflate(&stream, Z_FINISH);
		fwrite(piece, 1, sizeof(piece) - stream.avail_out, out);
	}
	if (result != Z_STREAM_END)
		die(STATUS_FAILED, "cannot compress the profile: %s", zError(result));
	deflateEnd(&stream);
}

void pprof_write(FILE *out, struct program *program, const json_t *totals)
{
	struct writer writer = { program, {}, json_object(), json_object(), json_object() };
	struct message *profile = &writer.profile;

	string_index(&writer, "");
	put_number(profile, PROFILE_COMMENT, string_index(&writer, PPROF_SIGNATURE PPROF_VERSION));
	put_number(profile, PROFILE_TIME, (program->recorded ?: time(NULL)) * NS_PER_SECOND);
	put_value_type(&writer, PROFILE_PERIOD_TYPE, "space", "bytes");
	put_number(profile, PROFILE_PERIOD, program->profile.interval);
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		put_value_type(&writer, PROFILE_SAMPLE_TYPE, values[i].type, values[i].unit);
	put_mappings(&writer);
	for (size_t i = 0; i < program->profile.nr_sites; i++)
		if (program->sites[i].bytes)
			put_sample(&writer, &program->sites[i], json_array_get(totals, i));

	compress_to(out, profile);
	free(profile->bytes);
	json_decref(writer.strings);
	json_decref(writer.functions);
	json_decref(writer.locations);
}
