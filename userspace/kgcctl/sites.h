/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The stacks of a profile, as the program's author would tell them. */
#ifndef KGCCTL_SITES_H
#define KGCCTL_SITES_H

#include "program.h"

/* Its calls, innermost first, less kgc's own and a runtime's wrappers of them. Never empty. */
json_t *site_calls(struct program *program, const struct lk_site *site);
/* The same, from the first that is in the program's source and not in its language's library. */
json_t *site_own_calls(struct program *program, const struct lk_site *site);
/* The function of the first of those, as a JSON string. */
json_t *site_function(struct program *program, const struct lk_site *site);

#endif
