#pragma once

#include <stdbool.h>

// Lets the main thread pass this many of the places where the interpreter checks for signals. At the next
// one, raises KeyboardInterrupt if `agrees` returns true.
void python_interrupt_after(unsigned checks, bool (*agrees)(const void *context), const void *context);
