// What `jostle triage` prints.
#pragma once

#include "triage/groups.h"

#include <jansson.h>

// With `all_frames`, stacks keep their libc, sanitizer and interpreter frames.
void show_groups(FILE *out, const struct grouping *grouping, bool all_frames);
// A new reference.
json_t *groups_to_json(const struct grouping *grouping);
