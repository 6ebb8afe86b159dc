// What the serial orders of some calls gave, as in Lincheck. An answer has a line for each result.
#pragma once

#include "exec/target.h"

// All zeros is none yet.
struct serial_answers {
    VEC(struct words) orders; // A line is NULL if it varies even without threads.
};

// `order` is at most the number of orders so far. Lines that differ from the order's earlier answers are from
// then on ignored, in every order.
void serial_answers_add(struct serial_answers *answers, size_t order, const char *answer);
bool serial_answers_allow(const struct serial_answers *answers, const char *answer);
// A Python list for each order, one on a line, each followed by a comma. The caller frees it.
char *serial_answers_as_python(const struct serial_answers *answers);
void serial_answers_free(struct serial_answers *answers);
