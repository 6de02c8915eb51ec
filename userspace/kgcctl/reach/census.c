// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <stdlib.h>

#include "kgcctl/reach/channel.h"

/* @block has the bytes of the one that is being counted, if there is a @take. @end is the last one's. */
struct census {
	__u64 rows[KGC_MAX_KINDS][KGC_CLASS_LARGE + 1][KGC_NR_ROW_FIELDS];
	uint8_t scans[KGC_MAX_KINDS];
	struct kgc_map map;
	const struct process *process;
	take_records_fn *take;
	void *data;
	uint64_t end;
	uint64_t block[KGC_MAX_BLOCK_PAGES * KGC_PAGE_SIZE / sizeof(uint64_t)];
};

static void pass_on(const struct census *census, uint64_t address, uint64_t size, unsigned int kind,
		    uint64_t word)
{
	const struct kgc_walk_record records[] = {
		{ .type = KGC_WALK_WORD, .object = address, .extra = word },
		{ KGC_WALK_OBJECT, census->scans[kind], kind, 0, address, size },
	};

	census->take(records, ARRAY_SIZE(records), census->data);
}

static void count_block(struct census *census, uint64_t chunk_address, unsigned int page)
{
	uint64_t address = chunk_address + page * KGC_PAGE_SIZE;
	uint64_t desc = census->map.pages[page], size = KGC_DESC_RUN(desc) * KGC_PAGE_SIZE;
	unsigned int size_class = KGC_DESC_CLASS(desc), slots = 1;
	const uint8_t *states = &census->map.state[page * KGC_PAGE_SLOTS];
	bool readable;
	__u64 *row;

	if (!size_class || size_class > KGC_CLASS_LARGE || KGC_DESC_KIND(desc) >= KGC_MAX_KINDS)
		return;
	if (size_class != KGC_CLASS_LARGE) {
		if (KGC_DESC_RUN(desc) || page + KGC_CLASS_PAGES(size_class) > KGC_CHUNK_PAGES)
			return;
		size = KGC_CLASS_SIZE(size_class);
		slots = KGC_CLASS_PAGES(size_class) * KGC_PAGE_SIZE / size;
	}

	/* The program runs on, so a block may lie where a large object was a moment ago. */
	if (!size || address < census->end)
		return;
	census->end = address + slots * size;
	readable = census->take && process_read(census->process, address, census->block,
						(slots - 1) * size + sizeof(uint64_t));

	row = census->rows[KGC_DESC_KIND(desc)][size_class];
	for (unsigned int i = 0; i < slots; i++) {
		if (!kgc_state_exists(states[i], i, KGC_DESC_FRESH(desc)))
			continue;
		row[KGC_F_ROW_OBJECTS]++;
		row[KGC_F_ROW_BYTES] += size;
		row[KGC_F_ROW_OLD_OBJECTS] += !!(states[i] & KGC_STATE_OLD);
		if (census->take)
			pass_on(census, address + i * size, size, KGC_DESC_KIND(desc),
				readable ? census->block[i * size / sizeof(uint64_t)] : 0);
	}
}

static json_t *list_rows(struct census *census)
{
	json_t *rows = json_array(), *message = json_object();

	for (unsigned int kind = 0; kind < KGC_MAX_KINDS; kind++) {
		for (unsigned int size_class = 1; size_class <= KGC_CLASS_LARGE; size_class++) {
			__u64 *row = census->rows[kind][size_class];

			if (!row[KGC_F_ROW_OBJECTS])
				continue;
			row[KGC_F_ROW_KIND] = kind;
			row[KGC_F_ROW_SCAN] = census->scans[kind];
			if (size_class != KGC_CLASS_LARGE)
				row[KGC_F_ROW_SIZE] = KGC_CLASS_SIZE(size_class);
			decode_values(message, KGC_A_ROW, row, KGC_NR_ROW_FIELDS);
			json_array_append(rows, json_object_get(message, "row"));
		}
	}
	json_decref(message);
	return rows;
}

json_t *census_take(struct heap *heap, take_records_fn *take, void *data)
{
	struct census *census = xcalloc(1, sizeof(*census));
	struct panel *panel = heap->panel;
	struct kgc_status status;
	bool whole = panel_read_status(panel, &status) && status.top <= KGC_MAX_RESERVED &&
		     process_read(panel->process, panel_address(panel, kind_scans), census->scans,
				  sizeof(census->scans));
	uint64_t window = panel_status_address(panel);
	json_t *rows;

	census->process = panel->process;
	census->take = take;
	census->data = data;
	for (uint64_t chunk = 0; whole && chunk * KGC_CHUNK_SIZE < status.top; chunk++) {
		whole = process_read(panel->process, window + KGC_MAP_OFFSET(chunk), &census->map,
				     sizeof(census->map));
		for (unsigned int page = 0; whole && page < KGC_CHUNK_PAGES; page++)
			count_block(census, panel->head.base + chunk * KGC_CHUNK_SIZE, page);
	}
	if (!whole)
		die_refused(heap->target, ESRCH, NULL);
	rows = list_rows(census);
	free(census);
	return rows;
}
