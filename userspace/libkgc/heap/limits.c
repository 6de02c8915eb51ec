// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Telling the collector how much memory and how many workers the process's container has for it. */
#include "libkgc/heap/heap.h"

#define RARELY_NS 250000000ULL
/* For a heap that has a quarter of what it can have. */
#define OFTEN_NS 25000000ULL
/* What others needed is held in reserve for at most this long. */
#define MEMORY_NS 60000000000ULL
/* The module refuses a chunk that would leave its cgroup less than this. */
#define MODULE_HEADROOM (4ULL << 20)

static uint64_t excess(uint64_t a, uint64_t b)
{
	return a - MIN(a, b);
}

/* States, descriptors, sets and page tables come to 8% of the chunks. */
static uint64_t chunks_in(uint64_t bytes)
{
	return bytes / 27 * 25;
}

/*
 * What others have needed beyond what they have now. A burst of malloc() may have come and gone since
 * the last look, but if it was at all near the limit then it has raised the process's peak.
 */
static uint64_t reserve(struct lk_limits *limits, const struct lk_allowance *now,
			uint64_t committed, uint64_t elapsed_ns)
{
	uint64_t others = excess(chunks_in(now->charged), committed), burst = 0;

	if (limits->peak_resident && now->peak_resident > limits->peak_resident)
		burst = excess(chunks_in(excess(now->peak_resident, now->resident)),
			       excess(limits->committed, committed));
	limits->peak_resident = now->peak_resident;
	limits->others -= limits->others / 1024 * MIN(elapsed_ns / (MEMORY_NS / 1024), 1024);
	limits->others = MAX(limits->others, others + burst);
	return limits->others - others;
}

/* Until somebody sets the option. kgcctl does that without the library's knowing. */
static void follow_cpus(struct kgc_heap *heap, uint64_t cpus)
{
	struct kgc_ioc_set arg = { sizeof(arg), KGC_OPT_WORKERS,
				   MIN(cpus, KGC_MAX_DEFAULT_WORKERS) };
	struct lk_limits *limits = &heap->limits;

	if (limits->workers != lk_load(&heap->status->options[KGC_OPT_WORKERS]))
		limits->workers = 0;
	else if (limits->workers != arg.value && !lk_call(heap, KGC_IOC_SET, &arg))
		limits->workers = arg.value;
}

static void look(struct kgc_heap *heap, uint64_t now_ns)
{
	uint64_t committed = lk_load(&heap->status->committed_bytes), charged;
	struct kgc_ioc_memory arg = { .size = sizeof(arg) };
	struct lk_limits *limits = &heap->limits;
	uint64_t elapsed_ns = now_ns - limits->looked_ns;
	struct lk_allowance now;

	limits->looked_ns = now_ns;
	lk_store(&limits->due_ns, now_ns + RARELY_NS);
	lk_store(&limits->due_bytes, UINT64_MAX);
	if (!lk_container_look(&limits->container, &now))
		return;
	follow_cpus(heap, now.cpus);
	if (!now.source)
		return;
	if (now.source != lk_load(&heap->status->memory_source))
		limits->others = 0;

	/* The last chunk is committed whole. */
	charged = now.charged + KGC_CHUNK_SIZE;
	if (heap->backend->ops == &lk_kernel_backend)
		charged += MODULE_HEADROOM;
	arg.source = now.source;
	arg.limit = now.limit;
	arg.available = excess(committed + chunks_in(now.limit), chunks_in(charged)) ?: 1;
	arg.reserve = reserve(limits, &now, committed, elapsed_ns);
	lk_call(heap, KGC_IOC_MEMORY, &arg);

	limits->committed = committed;
	lk_store(&limits->due_bytes, committed + excess(arg.available, committed) / 8);
	if (committed > arg.available / 4)
		lk_store(&limits->due_ns, now_ns + OFTEN_NS);
}

void lk_limits_start(struct kgc_heap *heap)
{
	heap->limits.workers = heap->status->options[KGC_OPT_WORKERS];
	look(heap, lk_now_ns());
}

void lk_limits_follow(struct kgc_heap *heap, uint64_t now_ns)
{
	const struct lk_limits *limits = &heap->limits;

	if (now_ns < lk_load(&limits->due_ns) &&
	    lk_load(&heap->status->committed_bytes) <= lk_load(&limits->due_bytes))
		return;
	lk_lock(heap);
	if (now_ns > limits->looked_ns)
		look(heap, now_ns);
	lk_unlock(heap);
}

void lk_limits_forked(struct kgc_heap *heap, bool own_table)
{
	lk_container_forked(&heap->limits.container, own_table);
	heap->limits.peak_resident = 0;
}
