// From YAML to blocks of settings. Every key is one row of a table in config_syntax.c.
#pragma once

#include "nightly/config.h"

// Fills in the config's top, targets and suppressions from the file at config->path.
bool config_parse(struct config *config, struct error *error);
const char *key_name(enum key key);
bool key_is_inherited(enum key key);
