// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Writes a walk in V8's .heapsnapshot format. Nodes and edges are flat arrays of numbers, and each
 * node owns the next edge_count edges. The nodes are the top, "(GC roots)", one for each type of
 * root, and then the objects.
 */
#include <inttypes.h>
#include <string.h>

#include "kgcctl/formats/formats.h"

#define NODE_FIELDS 7
#define FIRST_GROUP 2
#define FIRST_OBJECT (FIRST_GROUP + root_names.count)
/* DevTools keeps ids in 32 bits. */
#define NR_IDS (1ULL << 30)

/* Indexes into the lists of types in `meta`. */
enum {
	NODE_OBJECT = 3,
	NODE_SYNTHETIC = 9
};
enum {
	EDGE_ELEMENT = 1,
	EDGE_INTERNAL = 3,
	EDGE_WEAK = 6
};

static const char meta[] =
	"{\"node_fields\":[\"type\",\"name\",\"id\",\"self_size\",\"edge_count\",\"trace_node_id\","
	"\"detachedness\"],\n"
	"\"node_types\":[[\"hidden\",\"array\",\"string\",\"object\",\"code\",\"closure\","
	"\"regexp\",\"number\",\"native\",\"synthetic\",\"concatenated string\",\"sliced string\","
	"\"symbol\",\"bigint\"],\"string\",\"number\",\"number\",\"number\",\"number\",\"number\"],\n"
	"\"edge_fields\":[\"type\",\"name_or_index\",\"to_node\"],\n"
	"\"edge_types\":[[\"context\",\"element\",\"property\",\"internal\",\"hidden\","
	"\"shortcut\",\"weak\"],\"string_or_number\",\"node\"],\n"
	"\"trace_function_info_fields\":[\"function_id\",\"name\",\"script_name\",\"script_id\","
	"\"line\",\"column\"],\n"
	"\"trace_node_fields\":[\"id\",\"function_info_index\",\"count\",\"size\",\"children\"],\n"
	"\"sample_fields\":[\"timestamp_us\",\"last_assigned_id\"],\n"
	"\"location_fields\":[\"object_index\",\"script_id\",\"line\",\"column\"]}";

/*
 * @strings maps each string to its index, and remembers their order. @functions does the same
 * for the entries of "trace_function_infos", and @traces has the calls of each site that an object has.
 */
struct snapshot {
	struct graph graph;
	FILE *out;
	json_t *strings;
	json_t *functions;
	json_t **traces;
	uint32_t *sites;
	const char *separator;
	uint64_t *edge_counts;
	uint64_t nr_edges;
	uint64_t bytes;
};

static size_t index_in(json_t *table, const char *key)
{
	size_t next = json_object_size(table);
	const json_t *known = json_object_get(table, key);

	if (known)
		return json_integer_value(known);
	json_object_set_new(table, key, json_integer(next));
	return next;
}

static size_t intern(struct snapshot *snapshot, const char *string)
{
	return index_in(snapshot->strings, string);
}

/* The key is the entry as it is written, less its id. */
static size_t function_of(struct snapshot *snapshot, const json_t *call)
{
	size_t name = intern(snapshot, string_of(call, "function"));
	size_t file = intern(snapshot, string_of(call, "file"));
	char key[96];

	snprintf(key, sizeof(key), "%zu,%zu,0,%" PRIu64 ",0", name, file, number_of(call, "line"));
	return index_in(snapshot->functions, key);
}

/* Only the innermost call of a site is named by objects, and it has the site's number plus one. */
static uint64_t trace_id(uint32_t site)
{
	return site ? site + 1 : 0;
}

static void gather_traces(struct snapshot *snapshot)
{
	struct program *program = snapshot->graph.program;
	json_t *root = json_pack("{s:s}", "function", "(root)"), *call;
	size_t depth;

	snapshot->sites = graph_sites(&snapshot->graph);
	snapshot->traces = xcalloc(program->profile.nr_sites, sizeof(*snapshot->traces));
	for (size_t i = 0; i < snapshot->graph.nr_objects; i++) {
		uint32_t site = snapshot->sites[i];

		if (!site || snapshot->traces[site - 1])
			continue;
		function_of(snapshot, root);
		snapshot->traces[site - 1] = site_calls(program, &program->sites[site - 1]);
		json_array_foreach(snapshot->traces[site - 1], depth, call)
			function_of(snapshot, call);
	}
	json_decref(root);
}

/* The node that a root or an edge leads to; 0 if the walk did not visit it. */
static size_t node_of(uint32_t object)
{
	return object == NO_OBJECT ? 0 : FIRST_OBJECT + object;
}

static void count_edges(struct snapshot *snapshot)
{
	const struct graph *graph = &snapshot->graph;
	uint64_t *counts = spool_array(FIRST_OBJECT + graph->nr_objects, sizeof(*counts));
	const struct edge *edge;

	counts[0] = 1;
	counts[1] = root_names.count;
	for (size_t i = 0; i < graph->nr_roots; i++)
		counts[FIRST_GROUP + graph->roots[i].type]++;
	for (size_t i = 0; i < graph->nr_objects; i++) {
		graph_for_each_edge(graph, i, edge)
			counts[FIRST_OBJECT + i] += edge->to != NO_OBJECT;
		snapshot->bytes += object_size(&graph->objects[i]);
		show_progress("counting pointers", i, graph->nr_objects);
	}

	for (size_t i = 0; i < FIRST_OBJECT + graph->nr_objects; i++)
		snapshot->nr_edges += counts[i];
	snapshot->edge_counts = counts;
}

static void begin_array(struct snapshot *snapshot, const char *name)
{
	fprintf(snapshot->out, ",\n\"%s\":[", name);
	snapshot->separator = "";
}

static void begin_element(struct snapshot *snapshot)
{
	fputs(snapshot->separator, snapshot->out);
	snapshot->separator = ",";
}

/* Ids come from addresses if those fit, so that DevTools can compare two snapshots. */
static uint64_t node_id(const struct graph *graph, size_t node)
{
	if (node >= FIRST_OBJECT && graph->high - graph->low < NR_IDS * KGC_GRANULE)
		node = FIRST_OBJECT + graph->objects[node - FIRST_OBJECT].granule % NR_IDS;
	return 2 * node + 1;
}

static void write_node(struct snapshot *snapshot, size_t node, const char *name, uint64_t size)
{
	uint32_t site = node < FIRST_OBJECT ? 0 : snapshot->sites[node - FIRST_OBJECT];

	begin_element(snapshot);
	fprintf(snapshot->out, "%d,%zu,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",0\n",
		node < FIRST_OBJECT ? NODE_SYNTHETIC : NODE_OBJECT, intern(snapshot, name),
		node_id(&snapshot->graph, node), size, snapshot->edge_counts[node], trace_id(site));
}

/* DevTools groups objects by name. */
static void write_object(struct snapshot *snapshot, size_t number)
{
	const struct object *object = &snapshot->graph.objects[number];
	const char *type = json_string_value(type_name(snapshot->graph.types[number]));
	const char *scan = scan_text(name_of(&scan_names, object->scan));
	const struct program *program = snapshot->graph.program;
	uint64_t size = object_size(object);
	char name[4 * LK_KIND_NAME_BYTES];
	int length;

	if (type) {
		write_node(snapshot, FIRST_OBJECT + number, type, size);
		return;
	}
	if (*program->kind_names[object->kind]) {
		json_t *named = json_object();

		program_name_kind(program, object->kind, named);
		length = sprintf(name, "%s", string_of(named, "kind_name"));
		json_decref(named);
	} else {
		length = sprintf(name, "%s kind %u", scan, (unsigned int)object->kind);
	}
	if (size > KGC_MAX_SMALL)
		sprintf(name + length, ", large");
	else
		sprintf(name + length, ", %" PRIu64 " bytes", size);
	write_node(snapshot, FIRST_OBJECT + number, name, size);
}

static void write_nodes(struct snapshot *snapshot)
{
	char name[64];

	begin_array(snapshot, "nodes");
	write_node(snapshot, 0, "", 0);
	write_node(snapshot, 1, "(GC roots)", 0);
	for (size_t type = 0; type < root_names.count; type++) {
		snprintf(name, sizeof(name), "(%s roots)", root_names.list[type]);
		write_node(snapshot, FIRST_GROUP + type, name, 0);
	}
	for (size_t i = 0; i < snapshot->graph.nr_objects; i++) {
		write_object(snapshot, i);
		show_progress("writing objects", i, snapshot->graph.nr_objects);
	}
	fputc(']', snapshot->out);
}

static void write_edge(struct snapshot *snapshot, int type, uint64_t label, size_t node)
{
	if (!node)
		return;
	begin_element(snapshot);
	fprintf(snapshot->out, "%d,%" PRIu64 ",%zu\n", type, label, node * NODE_FIELDS);
}

static void write_roots(struct snapshot *snapshot, size_t type)
{
	const struct graph *graph = &snapshot->graph;

	for (const struct root *root = graph->roots; root < graph->roots + graph->nr_roots; root++)
		if (root->type == type)
			write_edge(snapshot, EDGE_INTERNAL,
				   intern(snapshot,
					  json_string_value(graph->holders[root->holder].name)),
				   node_of(root->to));
}

/* A plain pointer is labelled with the index of its word, and any other with its type. */
static void write_pointer(struct snapshot *snapshot, const struct edge *edge)
{
	if (edge->type <= KGC_EDGE_PRECISE && edge->word != NO_WORD)
		write_edge(snapshot, EDGE_ELEMENT, edge->word, node_of(edge->to));
	else
		write_edge(snapshot, edge_is_weak(edge) ? EDGE_WEAK : EDGE_INTERNAL,
			   intern(snapshot, name_of(&edge_names, edge->type)), node_of(edge->to));
}

static void write_edges(struct snapshot *snapshot)
{
	const struct graph *graph = &snapshot->graph;
	const struct edge *edge;

	begin_array(snapshot, "edges");
	write_edge(snapshot, EDGE_ELEMENT, 1, 1);
	for (size_t type = 0; type < root_names.count; type++)
		write_edge(snapshot, EDGE_ELEMENT, type + 1, FIRST_GROUP + type);
	for (size_t type = 0; type < root_names.count; type++)
		write_roots(snapshot, type);
	for (size_t i = 0; i < graph->nr_objects; i++) {
		graph_for_each_edge(graph, i, edge)
			write_pointer(snapshot, edge);
		show_progress("writing pointers", i, graph->nr_objects);
	}
	fputc(']', snapshot->out);
}

/* Under the root, each site is a chain from its outermost call to its innermost. */
static void write_traces(struct snapshot *snapshot)
{
	const struct program *program = snapshot->graph.program;
	uint64_t next_id = trace_id(program->profile.nr_sites) + 1;
	const char *entry;
	json_t *index;

	begin_array(snapshot, "trace_function_infos");
	json_object_foreach(snapshot->functions, entry, index) {
		begin_element(snapshot);
		fprintf(snapshot->out, "%lld,%s\n", json_integer_value(index), entry);
	}
	fputc(']', snapshot->out);

	begin_array(snapshot, "trace_tree");
	if (json_object_size(snapshot->functions))
		fputs("1,0,0,0,[", snapshot->out);
	for (size_t i = 0; i < program->profile.nr_sites; i++) {
		const struct lk_site *site = &program->sites[i];
		const json_t *calls = snapshot->traces[i];

		if (calls)
			begin_element(snapshot);
		for (size_t left = json_array_size(calls); left--;)
			fprintf(snapshot->out, "%" PRIu64 ",%zu,%.0f,%" PRIu64 ",[",
				left ? next_id++ : trace_id(i + 1),
				function_of(snapshot, json_array_get(calls, left)),
				left ? 0 : site->objects, left ? 0 : site->bytes);
		for (size_t left = json_array_size(calls); left--;)
			fputc(']', snapshot->out);
	}
	fputs(json_object_size(snapshot->functions) ? "]]" : "]", snapshot->out);
}

static void write_strings(struct snapshot *snapshot)
{
	const char *string;
	json_t *index;

	begin_array(snapshot, "strings");
	json_object_foreach(snapshot->strings, string, index) {
		json_t *quoted = json_string(string);

		begin_element(snapshot);
		print_json(snapshot->out, quoted);
		json_decref(quoted);
	}
	fputc(']', snapshot->out);
}

/* DevTools reads the members in this order. */
static void write_snapshot(struct snapshot *snapshot)
{
	fprintf(snapshot->out,
		"{\"snapshot\":{\"meta\":%s,\n\"node_count\":%zu,\"edge_count\":%" PRIu64
		",\"trace_function_count\":%zu}",
		meta, FIRST_OBJECT + snapshot->graph.nr_objects, snapshot->nr_edges,
		json_object_size(snapshot->functions));
	write_nodes(snapshot);
	write_edges(snapshot);
	write_traces(snapshot);
	fputs(",\n\"samples\":[],\n\"locations\":[]", snapshot->out);
	write_strings(snapshot);
	fputs("}\n", snapshot->out);
	show_progress(NULL, 0, 0);
}

uint64_t snapshot_save(const struct graph *graph, const char *path)
{
	struct snapshot snapshot = { .graph = *graph,
				     .strings = json_object(),
				     .functions = json_object() };

	count_edges(&snapshot);
	gather_traces(&snapshot);
	snapshot.out = sink_open_atomic(path);
	write_snapshot(&snapshot);
	sink_close(snapshot.out);
	return snapshot.bytes;
}
