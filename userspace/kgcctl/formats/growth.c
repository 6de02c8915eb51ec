// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "kgcctl/formats/formats.h"

#define VERSION 1
#define MAX_FILE_MIB 64
#define UTF8_MARK "\xef\xbb\xbf"
/* More bytes or objects than any heap has, and few enough that no sum of rows overflows. */
#define MAX_FIGURE KGC_MAX_RESERVED

json_t *table_wrap(const struct table *table, json_t *rows)
{
	return json_pack("{s:s+, s:i, s:O}", "format", "kgc-", table->command, "version", VERSION,
			 "rows", rows);
}

void table_save(const struct table *table, json_t *rows, const char *path)
{
	FILE *out = sink_open_atomic(path);
	json_t *saved = table_wrap(table, rows);

	print_json(out, saved);
	sink_close(out);
	json_decref(saved);
}

/* Compressed or not. There is a null after the last byte. */
static char *read_file(const char *path, size_t *size)
{
	const size_t limit = (size_t)MAX_FILE_MIB << 20;
	gzFile file = gzopen(path, "rbe");
	char *bytes;
	int error;

	if (!file)
		die(STATUS_FAILED, "cannot open %s: %s", path, strerror(errno));
	bytes = xcalloc(limit + 2, 1);
	*size = gzfread(bytes, 1, limit + 1, file);
	gzerror(file, &error);
	if (error == Z_ERRNO)
		die(STATUS_FAILED, "cannot read %s: %s", path, strerror(errno));
	if (error)
		die(STATUS_FAILED, "%s is damaged: %s", path,
		    error == Z_BUF_ERROR ? "it is cut short" : "it does not decompress");
	if (!*size)
		die(STATUS_FAILED, "%s is empty", path);
	if (*size > limit)
		die(STATUS_FAILED, "%s is over %d MiB, which no saved result is", path,
		    MAX_FILE_MIB);
	gzclose(file);
	return bytes;
}

static _Noreturn void reject(const struct table *table, const char *path)
{
	die(STATUS_FAILED, "%s is not what 'kgcctl %s' saves with -o or --json", path,
	    table->command);
}

static json_t *parse_json(const struct table *table, const char *path, const char *text)
{
	json_error_t error;
	json_t *saved = json_loads(text, 0, &error);
	const char *format = string_of(saved, "format");

	if (!saved)
		die(STATUS_FAILED, "%s is damaged: line %d: %s", path, error.line, error.text);
	/* What `histogram --json` prints has had this shape from the first. */
	if (json_is_array(saved))
		return saved;
	if (strncmp(format, "kgc-", 4) != 0 || strcmp(format + 4, table->command) != 0)
		reject(table, path);
	if (number_of(saved, "version") != VERSION)
		die(STATUS_FAILED, "%s is of version %lld, and this kgcctl reads version %d", path,
		    json_integer_value(json_object_get(saved, "version")), VERSION);
	return json_object_get(saved, "rows");
}

static bool is_row(const struct table *table, const json_t *row)
{
	const json_t *figures[] = { json_object_get(row, table->bytes),
				    json_object_get(row, table->objects) };

	for (const char *const *key = table->keys; *key; key++)
		if (!json_object_get(row, *key))
			return false;
	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		if (!json_is_integer(figures[i]) ||
		    (uint64_t)json_integer_value(figures[i]) > MAX_FIGURE)
			return false;
	return true;
}

json_t *table_load(const struct table *table, const char *path)
{
	size_t size, i;
	char *bytes = read_file(path, &size), *text = bytes;
	json_t *rows = NULL, *row;

	if (!strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2))
		die(STATUS_FAILED, "%s is in UTF-16; save it as UTF-8", path);
	if (!strncmp(text, UTF8_MARK, strlen(UTF8_MARK)))
		text += strlen(UTF8_MARK);
	text += strspn(text, " \t\r\n");
	if (*text == '{' || *text == '[')
		rows = parse_json(table, path, text);
	else if (table->decode)
		rows = table->decode(path, (const uint8_t *)bytes, size);
	free(bytes);

	if (!json_is_array(rows))
		reject(table, path);
	json_array_foreach(rows, i, row)
		if (!is_row(table, row))
			reject(table, path);
	return rows;
}

/* pprof's files hold names as they are shown, so those are what is compared. */
static void add_key(json_t *parts, const json_t *row, const char *name)
{
	char *shown = escaped_copy(string_of(row, name));

	json_array_append_new(parts, json_string(shown));
	json_array_append_new(parts, json_u64(number_of(row, name)));
	free(shown);
}

static char *key_of(const struct table *table, const json_t *row)
{
	json_t *parts = json_array();
	char *key;

	for (const char *const *name = table->keys; *name; name++)
		add_key(parts, row, *name);
	if (table->detail)
		add_key(parts, row, table->detail);
	key = json_dumps(parts, JSON_COMPACT);
	json_decref(parts);
	return key;
}

static json_t *add_vanished(const struct table *table, json_t *rows, const json_t *old)
{
	json_t *row = json_pack("{s:i, s:i}", table->bytes, 0, table->objects, 0);

	for (const char *const *name = table->keys; *name; name++)
		json_object_set(row, *name, json_object_get(old, *name));
	if (table->detail)
		json_object_set(row, table->detail, json_object_get(old, table->detail));
	json_array_append_new(rows, row);
	return row;
}

void table_compare(const struct table *table, json_t *rows, const json_t *earlier)
{
	json_t *index = json_object(), *row, *old;
	size_t i;

	json_array_foreach(rows, i, row) {
		char *key = key_of(table, row);

		json_object_set(index, key, row);
		shift_by(row, "growth_bytes", number_of(row, table->bytes));
		shift_by(row, "growth_objects", number_of(row, table->objects));
		free(key);
	}
	json_array_foreach(earlier, i, old) {
		char *key = key_of(table, old);

		if (!json_object_get(index, key))
			json_object_set(index, key, add_vanished(table, rows, old));
		row = json_object_get(index, key);
		shift_by(row, "growth_bytes", -number_of(old, table->bytes));
		shift_by(row, "growth_objects", -number_of(old, table->objects));
		free(key);
	}
	json_decref(index);
	sort_descending(rows, NULL, "growth_bytes");
}

bool table_has(const json_t *rows, const char *member)
{
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row)
		if (json_object_get(row, member))
			return true;
	return false;
}
