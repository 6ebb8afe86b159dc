// Undoing what terminals, browsers, mailers and log collectors add to a line. Changes are made in place.
#pragma once

#include <stdbool.h>

// When the line holds a report as a JSON or Python string, turns its \n and other escapes into characters.
void clean_escapes(char *line);
// Removes colour codes, HTML and control characters, and makes typographic quotes and spaces plain.
void clean_characters(char *line);
// Past quoting, timestamps, log tags and indentation.
const char *skip_prefixes(const char *line);
