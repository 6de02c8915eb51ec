// SPDX-License-Identifier: GPL-2.0 OR MIT
/* get and set. */

#include <errno.h>
#include <inttypes.h>
#include <shared/options.h>
#include <string.h>

#include "base/variable.h"
#include "kgcctl/commands/commands.h"
#include "kgcctl/reach/channel.h"

/* As many as fit in a request to the module. */
#define MAX_ASSIGNMENTS 256

/* The low bit of the index is the value. */
static const struct names switch_names = NAMES("off", "on", "0", "1", "no", "yes", "false", "true");

static int index_of(const struct names *names, const char *name)
{
	for (size_t i = 0; i < names->count; i++)
		if (!strcasecmp(names->list[i], name))
			return i;
	return -1;
}

/* The key is the start of @text, up to any '=', with dashes or underscores. */
static enum kgc_option parse_key(const char *text)
{
	char *key = xasprintf("%.*s", (int)strcspn(text, "="), text);
	int option;

	for (char *dash = key; (dash = strchr(dash, '-'));)
		*dash = '_';
	option = index_of(&option_names, key);
	if (option < 0)
		die(STATUS_USAGE, "there is no option '%s'; 'kgcctl get PID' lists them", key);
	free(key);
	return option;
}

static uint64_t parse_choice(const char *key, const char *text, const struct names *names,
			     const char *choices)
{
	int index = index_of(names, text);

	if (index < 0)
		die(STATUS_USAGE, "%s: '%s' is not %s", key, text, choices);
	return index;
}

static uint64_t parse_value(enum kgc_option option, const char *text)
{
	const char *key = option_names.list[option], *problem;
	uint64_t bytes;

	if (option == KGC_OPT_VERIFY && !strcasecmp(text, "strict"))
		return KGC_VERIFY_STRICT;
	switch (kgc_options[option].unit) {
	case KGC_UNIT_SWITCH:
	case KGC_UNIT_PROMISE:
		return parse_choice(key, text, &switch_names,
				    option == KGC_OPT_VERIFY ? "on or off, or strict" :
							       "on or off") &
		       1;
	case KGC_UNIT_BYTES:
		problem = option == KGC_OPT_PROFILE ? lk_parse_sampling(text, &bytes) :
						      lk_parse_size(text, &bytes);
		if (problem)
			die(STATUS_USAGE, "%s: '%s' %s", key, text, problem);
		return bytes;
	case KGC_UNIT_MICROSECONDS:
		return parse_duration(key, text, 1000) / 1000;
	case KGC_UNIT_CONCURRENCY:
		return parse_choice(key, text, &concurrency_names, "never, auto or always");
	default:
		return parse_number(key, text, 0, INT64_MAX);
	}
}

/* In a form that `set` takes back unchanged. */
static void print_option(const char *key, const json_t *value, bool strict)
{
	static const char *const suffixes[] = { "", "K", "M", "G", "T" };
	uint64_t number = json_integer_value(value);
	enum kgc_option option = parse_key(key);
	enum kgc_unit unit = kgc_options[option].unit;
	size_t scale = 0;

	if (option == KGC_OPT_VERIFY && strict) {
		printf("%s=strict\n", key);
	} else if (unit == KGC_UNIT_CONCURRENCY) {
		printf("%s=%s\n", key, json_string_value(value));
	} else if (json_is_boolean(value)) {
		printf("%s=%s\n", key, switch_names.list[json_is_true(value)]);
	} else {
		while (unit == KGC_UNIT_BYTES && number && !(number % 1024) &&
		       scale + 1 < ARRAY_SIZE(suffixes)) {
			number /= 1024;
			scale++;
		}
		printf("%s=%" PRIu64 "%s\n", key, number, suffixes[scale]);
	}
}

/* Those that the command line names, or all. */
static json_t *choose_options(const struct args *args, const json_t *heap)
{
	json_t *all = json_object_get(heap, "options");
	json_t *chosen = *args->operands ? json_object() : all;

	for (char **operand = args->operands; *operand; operand++) {
		const char *key = option_names.list[parse_key(*operand)];

		json_object_set(chosen, key, json_object_get(all, key));
		if (flag_of(all, STRICT_MEMBER) && parse_key(key) == KGC_OPT_VERIFY)
			json_object_set_new(chosen, STRICT_MEMBER, json_true());
	}
	return chosen;
}

/* Each line starts with @pid, unless that is 0. */
static void print_options(uint32_t pid, json_t *options)
{
	bool strict = flag_of(options, STRICT_MEMBER);
	const char *key;
	json_t *value;

	json_object_del(options, STRICT_MEMBER);
	json_object_foreach(options, key, value) {
		if (pid)
			printf("%u ", pid);
		print_option(key, value, strict);
	}
}

static void show_options(const struct args *args)
{
	json_t *options = choose_options(args, fetch_heap(args->target));

	if (args->json)
		print_json(stdout, options);
	else
		print_options(0, options);
}

enum status cmd_get(const struct args *args)
{
	for (char **operand = args->operands; *operand; operand++)
		if (strchr(*operand, '='))
			die(STATUS_USAGE, "get takes only keys; '%s' is for set", *operand);
	show_options(args);
	return STATUS_OK;
}

static struct assignment parse_assignment(const char *text)
{
	const char *equals = strchr(text, '=');
	enum kgc_option option;

	if (!equals)
		die(STATUS_USAGE, "'%s' is not KEY=VALUE", text);
	option = parse_key(text);
	return (struct assignment){ text, option, parse_value(option, equals + 1) };
}

struct change {
	struct target target;
	size_t count;
	struct assignment assignments[MAX_ASSIGNMENTS];
};

/* Under such a limit, every allocation that needs a new block would fail. */
static void check_limit(const struct change *change, const json_t *heap)
{
	const json_t *stats = json_object_get(heap, "stats");
	uint64_t live = number_of(stats, "old_bytes") + number_of(stats, "young_bytes");

	for (size_t i = 0; i < change->count; i++) {
		const struct assignment *each = &change->assignments[i];

		if (each->option == KGC_OPT_MAX_HEAP && each->value && each->value < live)
			die(STATUS_USAGE,
			    "%s: process %" PRIu64
			    " has %s live; if some of that has died since, run 'kgcctl collect' first",
			    each->text, number_of(heap, "pid"), bytes_text(live).s);
	}
}

static void apply(const void *data)
{
	const struct change *change = data;
	struct heap *heap = heap_open(change->target);

	heap->transport->set(heap, change->assignments, change->count);
}

/* Parents come first, so that a worker that is forked meanwhile inherits the change. */
static json_t *fetch_family(uint32_t eldest)
{
	json_t *heaps = fetch_heaps(), *family = json_array(), *each;
	uint32_t *pids = family_ids(eldest);
	size_t i;

	for (const uint32_t *pid = pids; *pid; pid++) {
		json_array_foreach(panel_unseen(), i, each)
			if (json_integer_value(each) == *pid)
				die_refused((struct target){ *pid, 0 }, EACCES,
					    "you may not trace this member of the family");
		json_array_foreach(heaps, i, each)
			if (number_of(each, "pid") == *pid)
				json_array_append(family, each);
	}
	free(pids);
	json_decref(heaps);
	return family;
}

static struct target target_of(const json_t *heap)
{
	return (struct target){ number_of(heap, "pid"), number_of(heap, "heap") };
}

/* @done has the heaps that need no change any more. Returns whether there were others. */
static bool change_the_rest(struct change *change, const json_t *family, json_t *done)
{
	bool any = false;
	json_t *heap;
	size_t i;

	json_array_foreach(family, i, heap) {
		enum status status = STATUS_OK;
		char key[32];

		change->target = target_of(heap);
		snprintf(key, sizeof(key), "%u %u", change->target.pid, change->target.id);
		if (!json_object_get(done, key)) {
			status = run_apart(apply, change);
			any = true;
		}
		/* Workers come and go. */
		if (status && status != STATUS_NO_HEAP)
			exit(status);
		json_object_set_new(done, key, json_true());
	}
	return any;
}

static void set_family(const struct args *args, struct change *change)
{
	json_t *family = fetch_family(args->target.pid), *done = json_object(), *heap;
	json_t *shown = json_array();
	size_t i;

	if (!json_array_size(family))
		die(STATUS_NO_HEAP, "neither process %u nor any descendant has a heap of kgc's",
		    args->target.pid);
	json_array_foreach(family, i, heap)
		check_limit(change, heap);
	/* A second round finds those that were forked just before their parent's turn. */
	for (int round = 0; round < 2 && change_the_rest(change, family, done); round++) {
		json_decref(family);
		family = fetch_family(args->target.pid);
	}

	json_array_foreach(family, i, heap) {
		struct target target = target_of(heap);

		if (args->json)
			json_array_append_new(shown,
					      json_pack("{s:i, s:I, s:o}", "pid", target.pid,
							"heap", (json_int_t)target.id, "options",
							choose_options(args, heap)));
		else
			print_options(target.pid, choose_options(args, heap));
	}
	if (args->json)
		print_json(stdout, shown);
}

enum status cmd_set(const struct args *args)
{
	struct change change = { .target = args->target };

	for (char **operand = args->operands; *operand; operand++) {
		if (change.count == MAX_ASSIGNMENTS)
			die(STATUS_USAGE, "there are too many options for one request");
		change.assignments[change.count++] = parse_assignment(*operand);
	}
	if (args->family) {
		set_family(args, &change);
		return STATUS_OK;
	}
	check_limit(&change, fetch_heap(args->target));
	apply(&change);
	show_options(args);
	return STATUS_OK;
}
