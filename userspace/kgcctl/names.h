/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the roots and the objects of a walk are called, the same in every command. */
#ifndef KGCCTL_NAMES_H
#define KGCCTL_NAMES_H

#include "walk.h"

/* A JSON string, which lasts and is the same one for all roots of that name. */
json_t *root_name(const struct graph *graph, const struct kgc_walk_record *root);
/* Whether it is a word of a stack, or of what is likely to be a fiber's. */
bool root_is_passing(const struct graph *graph, const struct kgc_walk_record *root);
/* An adjective for objects whose scan has this name. */
const char *scan_text(const char *scan);
/* For each object, the index of the site that allocated it plus one, or 0 if it is not a sample. */
uint32_t *graph_sites(const struct graph *graph);

#endif
