// Frames as SARIF locations. Every json_t result is a new reference.
#pragma once

#include "finding/finding.h"

// A message object that says exactly `text`: nothing in it becomes a link or a placeholder.
json_t *sarif_message(const char *text);
// A path as a URI reference: relative if the path is, and file:// otherwise. The caller frees it.
char *sarif_uri(const char *path);

// `frame` may be NULL. The result has no physical location when the frame names no file.
json_t *sarif_location(const struct finding *finding, const struct frame *frame, const char *root);

// Where code scanning should show the finding: the frame nearest to the failure that is in a file under
// `root`, or else the target's file. It always has a physical location with a whole region.
// `named` is the frame of its headline, or NULL.
json_t *sarif_primary_location(const struct finding *finding, const struct frame *named, const char *root);
