// Reading the kernel's small files under /proc.
#pragma once

#include <stddef.h>
#include <stdint.h>

// As much of the file as fits, ended by a NUL. Nothing if it cannot be read.
void proc_read(const char *path, char *text, size_t capacity);
// The first decimal number in the text, or 0.
uint64_t proc_first_number(const char *text);
