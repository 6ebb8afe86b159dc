// Makes an ordinary case of an input that libFuzzer saved.
#pragma once

#include "finding/finding.h"

// When libFuzzer came upon it.
struct first_failure {
    long run;
    double seconds;
};

// Runs the input on the harness as a driver, then shrinks, confirms and saves it under `out`, with the input
// itself as the case's file CASE_INPUT. *finding is the caller's, and is NULL if the input does not fail in a
// new process. The target may gain an argument.
bool case_from_input(const char *input, struct target *harness, const char *out, struct first_failure first,
                     struct finding **finding, struct error *error);
