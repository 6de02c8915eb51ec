// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The KGC_* variables. */
#include "base/variable.h"
#include "libkgc/api/api.h"
#include "libkgc/heap/heap.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MAX_MARK_STACK (1U << 20)

static const char *parse_backend(const char *text, uint64_t *value)
{
	bool known = lk_parse_word(text, LK_WORDS("auto", "kernel", "user"), value);

	return known ? NULL : "is not auto, kernel or user";
}

static const char *parse_concurrency(const char *text, uint64_t *value)
{
	bool known = lk_parse_word(text, LK_WORDS("never", "auto", "always"), value);

	return known ? NULL : "is not never, auto or always";
}

static const char *parse_verify(const char *text, uint64_t *value)
{
	return lk_parse_word(text, LK_WORDS("0", "1", "strict"), value) ? NULL :
									  "is not 0, 1 or strict";
}

static const char *parse_format(const char *text, uint64_t *value)
{
	return lk_parse_word(text, LK_WORDS("text", "json"), value) ? NULL :
								      "is neither text nor json";
}

/* Returns what follows the digits, or NULL if the number is missing or out of range. */
static const char *parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	char *end;

	if (*text < '0' || *text > '9')
		return NULL;
	*value = strtoull(text, &end, 10);
	return *value >= min && *value <= max ? end : NULL;
}

static const char *parse_workers(const char *text, uint64_t *value)
{
	text = parse_number(text, 1, KGC_MAX_WORKERS, value);
	return text && !*text ? NULL : "is not a number from 1 to 64";
}

static const char *parse_mark_stack(const char *text, uint64_t *value)
{
	text = parse_number(text, 4, MAX_MARK_STACK, value);
	return text && !*text ? NULL : "is not a number of entries from 4 to 1048576";
}

static const char *parse_microseconds(const char *text, uint64_t *us)
{
	const char *fault = lk_parse_time(text, 0, us);

	*us /= 1000;
	return fault;
}

static void complain(const char *complaint, void *unused)
{
	lk_set_error(-EINVAL, "%s", complaint);
	lk_print_error();
}

static void check_spelling(void)
{
	lk_find_misspelt_variables(complain, NULL);
}

int lk_config_from_environment(struct kgc_config *config, uint64_t default_reserve)
{
	static pthread_once_t checked = PTHREAD_ONCE_INIT;
	uint64_t backend = KGC_BACKEND_DEFAULT, max_heap = 0;

	pthread_once(&checked, check_spelling);
	if (lk_read_variable("KGC_BACKEND", parse_backend, &backend) < 0 ||
	    lk_read_variable("KGC_MAX_HEAP", lk_parse_size, &max_heap) < 0)
		return -EINVAL;
	config->backend = config->backend ?: backend;
	if (!config->reserve && max_heap > default_reserve)
		config->reserve = MIN(max_heap, KGC_MAX_RESERVED);
	return 0;
}

int lk_options_from_environment(struct kgc_heap *heap)
{
	static const struct {
		const char *name;
		lk_parse_fn *parse;
		enum kgc_option option;
	} options[] = {
		{ "KGC_WORKERS", parse_workers, KGC_OPT_WORKERS },
		{ "KGC_MAX_HEAP", lk_parse_size, KGC_OPT_MAX_HEAP },
		{ "KGC_MIN_HEAP", lk_parse_size, KGC_OPT_MIN_HEAP },
		{ "KGC_NURSERY", lk_parse_size, KGC_OPT_NURSERY },
		{ "KGC_VERIFY", parse_verify, KGC_OPT_VERIFY },
		{ "KGC_CONCURRENT", parse_concurrency, KGC_OPT_CONCURRENT },
		{ "KGC_PAUSE_GOAL", parse_microseconds, KGC_OPT_PAUSE_GOAL_US },
		{ "KGC_MARK_STACK", parse_mark_stack, KGC_OPT_MARK_STACK },
		{ "KGC_ATTACH", lk_parse_switch, KGC_OPT_ATTACHED },
		{ "KGC_PROFILE", lk_parse_sampling, KGC_OPT_PROFILE },
	};
	const char *log = lk_variable("KGC_LOG");
	uint64_t value, json = false;

	if (lk_variable("KGC_PROFILE_FILE"))
		kgc_heap_set(heap, KGC_OPT_PROFILE, LK_DEFAULT_PROFILE_BYTES);
	for (size_t i = 0; i < sizeof(options) / sizeof(*options); i++) {
		int found = lk_read_variable(options[i].name, options[i].parse, &value);

		if (found < 0)
			return found;
		if (found && kgc_heap_set(heap, options[i].option, value))
			return lk_fail(-EINVAL, "%s=%.64s is out of range", options[i].name,
				       lk_variable(options[i].name));
	}
	if (lk_read_variable("KGC_LOG_FORMAT", parse_format, &json) < 0 ||
	    lk_read_switch("KGC_EXIT_ON_OOM", &heap->exits_on_oom) ||
	    lk_read_switch("KGC_TRACEABLE", &heap->traceable))
		return -EINVAL;
	heap->log.json = json;
	return lk_evidence_from_environment() ?: log ? lk_log_to(heap, log, true) : 0;
}
