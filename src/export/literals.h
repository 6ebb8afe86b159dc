// Text from a case, written into Python source so that it stays text. Bytes that are not UTF-8 are written as
// Python's surrogateescape handler reads them.
#pragma once

#include <stdio.h>

// A string on one line. NULL is the empty string.
void put_string(FILE *out, const char *text);
// A string whose lines stay lines, for source code.
void put_long_string(FILE *out, const char *text);
// "# " and the text, wrapped, with further lines indented. Takes over the text.
void put_comment(FILE *out, char *text);
