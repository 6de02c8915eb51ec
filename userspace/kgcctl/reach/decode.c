// SPDX-License-Identifier: GPL-2.0 OR MIT

#include <ctype.h>
#include <netlink/genl/genl.h>
#include <shared/options.h>
#include <stdlib.h>
#include <string.h>

#include "kgcctl/reach/reach.h"

#define IDENTIFIER(id, name) #id,

const struct names concurrency_names = NAMES("never", "auto", "always");
const struct names option_names = NAMES(KGC_OPTION_FIELDS(KGC_NAME));
const struct names scan_names = NAMES("none", "conservative", "layout", "callback", "reference",
				      "weak-table");

static const struct names cause_names = NAMES(KGC_CAUSES(KGC_NAME));
static const struct names check_ids = NAMES(KGC_CHECKS(IDENTIFIER));
static const struct names check_messages = NAMES(KGC_CHECKS(KGC_NAME));
static const struct names cycle_names = NAMES("idle", "marking", "marked", "sweeping");
static const struct names kind_names = NAMES(KGC_PAUSE_KINDS(KGC_NAME));
static const struct names reason_names = NAMES(KGC_STOP_REASONS(KGC_NAME));
static const struct names reliance_names = NAMES(KGC_RELIANCES(KGC_NAME));
static const struct names source_names = NAMES(KGC_MEMORY_SOURCES(KGC_NAME));
static const struct names phase_names = NAMES(KGC_PHASES(KGC_NAME));

static const struct names stat_fields = NAMES(KGC_STAT_FIELDS(KGC_NAME));
static const struct names row_fields = NAMES(KGC_ROW_FIELDS(KGC_NAME));
static const struct names pause_fields = NAMES(KGC_PAUSE_FIELDS(KGC_NAME));
static const struct names phase_fields = NAMES(KGC_PHASE_FIELDS(KGC_NAME));
static const struct names span_fields = NAMES(KGC_SPAN_FIELDS(KGC_NAME));
static const struct names stop_fields = NAMES(KGC_STOP_FIELDS(KGC_NAME));
static const struct names failure_fields = NAMES(KGC_FAILURE_FIELDS(KGC_NAME));

/* Each is a __u32, unless it is a string or a nest with @fields. */
static const struct attribute {
	const char *name;
	const struct names *fields;
	bool string;
	bool repeats;
} attributes[KGC_A_MAX + 1] = {
	[KGC_A_ID] = { .name = "heap" },
	[KGC_A_PID] = { .name = "pid" },
	[KGC_A_UID] = { .name = "uid" },
	[KGC_A_COMM] = { .name = "comm", .string = true },
	[KGC_A_STATS] = { .name = "stats", .fields = &stat_fields },
	[KGC_A_PAUSES] = { .name = "pauses", .fields = &kind_names },
	[KGC_A_CAUSES] = { .name = "causes", .fields = &cause_names },
	[KGC_A_OPTIONS] = { .name = "options", .fields = &option_names },
	[KGC_A_ROW] = { .name = "row", .fields = &row_fields },
	[KGC_A_PAUSE] = { .name = "pause", .fields = &pause_fields },
	[KGC_A_PHASE] = { .name = "phases", .fields = &phase_fields, .repeats = true },
	[KGC_A_SPAN] = { .name = "spans", .fields = &span_fields, .repeats = true },
	[KGC_A_FAILURE] = { .name = "failure", .fields = &failure_fields },
	[KGC_A_STOP] = { .name = "stop", .fields = &stop_fields },
	[KGC_A_ERROR] = { .name = "error" },
	[KGC_A_HARVEST] = { .name = "harvest", .string = true },
	[KGC_A_ABI] = { .name = "abi" },
};

static const struct {
	int nest;
	int field;
	const struct names *names;
} enumerations[] = {
	{ KGC_A_STATS, KGC_F_STAT_CYCLE, &cycle_names },
	{ KGC_A_STATS, KGC_F_STAT_RELIANCE, &reliance_names },
	{ KGC_A_STATS, KGC_F_STAT_MEMORY_SOURCE, &source_names },
	{ KGC_A_OPTIONS, KGC_F_OPTION_CONCURRENT, &concurrency_names },
	{ KGC_A_ROW, KGC_F_ROW_SCAN, &scan_names },
	{ KGC_A_PAUSE, KGC_F_PAUSE_KIND, &kind_names },
	{ KGC_A_PAUSE, KGC_F_PAUSE_CAUSE, &cause_names },
	{ KGC_A_PHASE, KGC_F_PHASE_PHASE, &phase_names },
	{ KGC_A_STOP, KGC_F_STOP_REASON, &reason_names },
	{ KGC_A_SPAN, KGC_F_SPAN_PHASE, &phase_names },
};

const char *name_of(const struct names *names, uint64_t value)
{
	return value < names->count ? names->list[value] : "unknown";
}

static bool is_boolean(int nest, int field)
{
	if (nest == KGC_A_OPTIONS)
		return kgc_options[field].unit == KGC_UNIT_SWITCH ||
		       kgc_options[field].unit == KGC_UNIT_PROMISE;
	return nest == KGC_A_STATS && (field == KGC_F_STAT_TRACKED || field == KGC_F_STAT_STARVED);
}

static json_t *decode_field(int nest, int field, uint64_t value)
{
	for (size_t i = 0; i < ARRAY_SIZE(enumerations); i++)
		if (enumerations[i].nest == nest && enumerations[i].field == field)
			return json_string(name_of(enumerations[i].names, value));
	if (is_boolean(nest, field))
		return json_boolean(value);
	return nest == KGC_A_FAILURE ? json_address(value) : json_u64(value);
}

/* Scripts match on the token, so the sentence is free to change. */
static void decode_check(json_t *failure, uint64_t check)
{
	char *token = xasprintf("%s", name_of(&check_ids, check));

	for (char *c = token; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	json_object_set_new(failure, "check", json_string(token));
	json_object_set_new(failure, "message", json_string(name_of(&check_messages, check)));
	free(token);
}

static void decode_member(json_t *nest, enum kgc_attr type, unsigned int field, uint64_t value)
{
	const struct names *fields = attributes[type].fields;

	/* A way to ask for a pause, and never the kind of one. */
	if (type == KGC_A_PAUSES && field == KGC_PAUSE_AUTO)
		return;
	if (type == KGC_A_FAILURE && field == KGC_F_FAILURE_CHECK)
		decode_check(nest, value);
	else if (field < fields->count)
		json_object_set_new(nest, fields->list[field], decode_field(type, field, value));
	/* Scripts take "verify" for a boolean. */
	if (type == KGC_A_OPTIONS && field == KGC_OPT_VERIFY && value == KGC_VERIFY_STRICT)
		json_object_set_new(nest, STRICT_MEMBER, json_true());
}

static void attach(json_t *object, enum kgc_attr type, json_t *value)
{
	const struct attribute *how = &attributes[type];

	if (!how->repeats) {
		json_object_set_new(object, how->name, value);
		return;
	}
	if (!json_object_get(object, how->name))
		json_object_set_new(object, how->name, json_array());
	json_array_append_new(json_object_get(object, how->name), value);
}

void decode_values(json_t *object, enum kgc_attr type, const __u64 *values, unsigned int count)
{
	json_t *nest = json_object();

	for (unsigned int field = 0; field < count; field++)
		decode_member(nest, type, field, values[field]);
	attach(object, type, nest);
}

void decode_error(json_t *object, uint32_t error)
{
	if (!error)
		return;
	attach(object, KGC_A_ERROR, json_integer(error));
	json_object_set_new(object, "error_name",
			    json_string(strerrorname_np((int)error) ?: "unknown"));
}

static void decode_attribute(json_t *object, struct nlattr *attr)
{
	enum kgc_attr type = nla_type(attr);
	struct nlattr *member;
	json_t *nest;
	int left;

	if (type == KGC_A_ERROR) {
		decode_error(object, nla_get_u32(attr));
	} else if (attributes[type].fields) {
		nest = json_object();
		nla_for_each_nested(member, attr, left)
			decode_member(nest, type, nla_type(member) - KGC_NEST_TYPE(0),
				      nla_get_u64(member));
		attach(object, type, nest);
	} else if (attributes[type].string) {
		attach(object, type, json_text(nla_get_string(attr)));
	} else {
		attach(object, type, json_integer(nla_get_u32(attr)));
	}
}

json_t *decode_message(struct nlmsghdr *message)
{
	struct genlmsghdr *header = genlmsg_hdr(message);
	json_t *object = json_object();
	struct nlattr *attr;
	int left;

	nla_for_each_attr(attr, genlmsg_attrdata(header, 0), genlmsg_attrlen(header, 0), left)
		if (nla_type(attr) <= KGC_A_MAX && attributes[nla_type(attr)].name)
			decode_attribute(object, attr);
	return object;
}
