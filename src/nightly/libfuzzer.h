// Jobs whose target is a libFuzzer harness. They go through `jostle fuzz` and `jostle replay --harness`, and
// their inputs are stored as they are, since a harness need not read them as tapes.
#pragma once

#include "nightly/task.h"

static inline bool job_is_harness(const struct job *job) {
    return job->settings->of[KEY_HARNESS].line;
}

// Replays a known case, and saves it again under `out` if it still fails in the same way.
bool harness_recheck(struct task *task, const struct saved_case *saved, const char *out, bool *fails,
                     struct error *error);
bool harness_search(struct task *task, struct error *error);
// Writes survey.json, which says of each input whether libFuzzer's own merge kept it.
bool harness_survey(struct task *task, struct error *error);
