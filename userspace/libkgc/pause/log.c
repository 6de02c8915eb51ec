// SPDX-License-Identifier: GPL-2.0 OR MIT
/* One line for each pause, written at once so that processes can share a file. */
#include "libkgc/heap/heap.h"
#include "libkgc/pause/pause.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *const kinds[] = { KGC_PAUSE_KINDS(KGC_NAME) };
static const char *const causes[] = { KGC_CAUSES(KGC_NAME) };
#define RELIANCE_NOTICE(id, name) "every pause is full, because the program relies on " name,

static const char *const reliances[] = { KGC_RELIANCES(RELIANCE_NOTICE) };
#define STARVED_NOTICE(id, name)              \
	"the live data does not fit in " name \
	", so the heap goes past it to keep collection to half of the time",
static const char *const starvations[] = { KGC_MEMORY_SOURCES(STARVED_NOTICE) };
static const char *const phases[] = { KGC_PHASES(KGC_NAME) };
static const char *const ref_types[] = { KGC_REF_TYPES(KGC_NAME) };

/* Not %f, whose decimal point is the locale's. */
#define US "%llu.%llu"
#define us(ns) (ns) / 1000, (ns) / 100 % 10

#define COUNTER(field)                                     \
	{                                                  \
#field, offsetof(struct kgc_report, field) \
	}

static const struct {
	const char *name;
	size_t offset;
} counters[] = {
	COUNTER(used_before),	      COUNTER(used_after),	 COUNTER(committed_bytes),
	COUNTER(dirty_cards),	      COUNTER(written_cards),	 COUNTER(overflows),
	COUNTER(tenured_bytes),	      COUNTER(copied_bytes),	 COUNTER(wasted_bytes),
	COUNTER(buffer_bytes),	      COUNTER(failed_copies),	 COUNTER(links_cleared),
	COUNTER(table_slots_cleared), COUNTER(finalizers_ready), COUNTER(unloaded),
};

__attribute__((format(printf, 2, 3))) static void put(struct lk_log *log, const char *format, ...)
{
	size_t room = sizeof(log->line) - log->length, length;
	va_list args;

	va_start(args, format);
	length = vsnprintf(log->line + log->length, room, format, args);
	va_end(args);
	log->length += MIN(length, room - 1);
}

static int days_in(int year, int month)
{
	bool leap = year % 4 == 0 && (year % 100 || year % 400 == 0);

	return month == 2 ? 28 + leap : 30 + (month + month / 8) % 2;
}

/* In UTC. gmtime_r() takes a lock, which the child of a bare clone may find taken for ever. */
static void put_time_of_day(struct lk_log *log)
{
	int year = 1970, month = 1;
	struct timespec now;
	long day;

	clock_gettime(CLOCK_REALTIME, &now);
	for (day = now.tv_sec / 86400; day >= days_in(year, month); month = month % 12 + 1) {
		day -= days_in(year, month);
		year += month == 12;
	}
	put(log, "%d-%02d-%02ldT%02ld:%02ld:%02ld.%03ldZ", year, month, day + 1,
	    now.tv_sec / 3600 % 24, now.tv_sec / 60 % 60, now.tv_sec % 60, now.tv_nsec / 1000000);
}

/* One that found no work can still be where the time went. */
static bool was_idle(const struct kgc_report *report, const struct kgc_phase_report *phase)
{
	return !phase->workers || (!phase->work && phase->max_ns < report->pause_ns / 20);
}

static void put_by_ref_type(struct lk_log *log, const char *name, const __u64 *counts)
{
	put(log, ",\"%s\":", name);
	for (int type = 0; type < KGC_NR_REF_TYPES; type++)
		put(log, "%c\"%s\":%llu", type ? ',' : '{', ref_types[type], counts[type]);
	put(log, "}");
}

static void put_json(struct kgc_heap *heap, __u64 stopped_ns, const char *notice)
{
	const struct kgc_report *report = &heap->report;
	struct lk_log *log = &heap->log;
	const char *separator = "";

	put(log,
	    "{\"pid\":%d,\"backend\":\"%s\",\"sequence\":%llu,\"kind\":\"%s\",\"cause\":\"%s\"",
	    getpid(), heap->backend->ops->name, report->sequence, kinds[report->kind],
	    causes[report->cause]);
	put(log, ",\"time\":\"");
	put_time_of_day(log);
	put(log, "\",\"start_ns\":%llu,\"pause_us\":%llu,\"collector_us\":%llu,\"workers\":%u",
	    report->start_ns, stopped_ns / 1000, report->pause_ns / 1000, report->workers);
	for (size_t i = 0; i < sizeof(counters) / sizeof(*counters); i++)
		put(log, ",\"%s\":%llu", counters[i].name,
		    *(const __u64 *)((const void *)report + counters[i].offset));
	if (notice)
		put(log, ",\"notice\":\"%s\"", notice);
	put_by_ref_type(log, "discovered", report->discovered);
	put_by_ref_type(log, "cleared", report->cleared);

	put(log, ",\"phases\":{");
	for (int i = 0; i < KGC_NR_PHASES; i++) {
		const struct kgc_phase_report *phase = &report->phases[i];

		if (!phase->workers)
			continue;
		put(log, "%s\"%s\":{\"workers\":%llu", separator, phases[i], phase->workers);
		put(log, ",\"min_us\":" US ",\"avg_us\":" US ",\"max_us\":" US ",\"work\":%llu}",
		    us(phase->min_ns), us(phase->sum_ns / phase->workers), us(phase->max_ns),
		    phase->work);
		separator = ",";
	}
	put(log, "}}\n");
}

static void put_text(struct kgc_heap *heap, __u64 stopped_ns, const char *notice)
{
	const struct kgc_report *report = &heap->report;
	struct lk_log *log = &heap->log;

	if (notice)
		put(log, "kgc: process %d: %s\n", getpid(), notice);
	put(log, "kgc[%d] %s #%llu %s (%s) %llu us, %lluK->%lluK of %lluK", getpid(),
	    heap->backend->ops->name, report->sequence, kinds[report->kind], causes[report->cause],
	    stopped_ns / 1000, report->used_before >> 10, report->used_after >> 10,
	    report->committed_bytes >> 10);
	put(log, ", %llu dirty cards, %u workers, at ", report->dirty_cards, report->workers);
	put_time_of_day(log);
	if (heap->flags & KGC_HEAP_MOVING)
		put(log, ", %lluK copied, %lluK wasted, %llu failed", report->copied_bytes >> 10,
		    report->wasted_bytes >> 10, report->failed_copies);
	for (int type = 0; type < KGC_NR_REF_TYPES; type++) {
		if (report->discovered[type])
			put(log, ", %llu/%llu %s cleared", report->cleared[type],
			    report->discovered[type], ref_types[type]);
	}
	for (int i = 0; i < KGC_NR_PHASES; i++) {
		const struct kgc_phase_report *phase = &report->phases[i];

		if (was_idle(report, phase))
			continue;
		if (phase->workers > 1)
			put(log, "; %s " US "/" US "/" US " us [%llu]", phases[i],
			    us(phase->min_ns), us(phase->sum_ns / phase->workers),
			    us(phase->max_ns), phase->work);
		else
			put(log, "; %s " US " us [%llu]", phases[i], us(phase->max_ns),
			    phase->work);
	}
	put(log, "\n");
}

/* What the file cannot take goes to standard error, and the next record tries the file again. */
static void emit(struct lk_log *log)
{
	int error = log->stream ? 0 : lk_logfile_append(&log->file, log->line, log->length);

	if (error && !log->diverted) {
		lk_set_error(error, "logging here until %.160s can be written: %s",
			     log->file.path.text, strerrordesc_np(-error));
		lk_print_error();
	}
	log->diverted = error;
	if (log->stream || error)
		lk_write_all(log->stream ?: STDERR_FILENO, log->line, log->length);
}

void lk_log_pause(struct kgc_heap *heap, uint64_t stopped_ns)
{
	struct lk_log *log = &heap->log;
	const char *notice = NULL;

	if (!log->on)
		return;
	if (!log->noticed && heap->backend->ops->notice)
		notice = heap->backend->ops->notice(heap->backend);
	log->noticed |= !!notice;
	if (!notice && !log->relied && lk_load(&heap->status->reliance)) {
		notice = reliances[lk_load(&heap->status->reliance)];
		log->relied = true;
	}
	if (!notice && log->starved != lk_load(&heap->status->starved)) {
		log->starved = !log->starved;
		notice = log->starved ? starvations[lk_load(&heap->status->memory_source)] : NULL;
	}
	log->length = 0;
	if (log->json)
		put_json(heap, stopped_ns, notice);
	else
		put_text(heap, stopped_ns, notice);
	emit(log);
}

static int open_log(struct lk_log *log, const char *path, bool expands)
{
	log->stream = 0;
	if (!strcmp(path, "stderr"))
		log->stream = STDERR_FILENO;
	else if (!strcmp(path, "stdout") || !strcmp(path, "-"))
		log->stream = STDOUT_FILENO;
	return log->stream ? 0 : lk_logfile_open(&log->file, path, expands);
}

int lk_log_to(struct kgc_heap *heap, const char *path, bool expands)
{
	int error = 0;

	lk_lock(heap);
	if (!heap->log.on)
		error = open_log(&heap->log, path, expands);
	heap->log.on = !error;
	lk_unlock(heap);
	if (error)
		return lk_fail(error, "cannot open the log %.120s: %s", path,
			       strerrordesc_np(-error));
	return 0;
}

void lk_log_redirect(struct kgc_heap *heap, int fd)
{
	lk_lock(heap);
	heap->log.stream = fd;
	lk_unlock(heap);
}
