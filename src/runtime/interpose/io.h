#pragma once

#include <stddef.h>

// A libFuzzer harness defines this. It stands in for write() on standard error.
long host_write_error(const char *bytes, size_t size);
