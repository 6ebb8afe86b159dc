// Jobs that audit a module. What an audit learns takes the place of a corpus.
#pragma once

#include "nightly/task.h"

static inline bool job_is_audit(const struct job *job) {
    return job->settings->of[KEY_AUDIT].line;
}

bool audit_search(struct task *task, struct error *error);
// Keeps a shard's memory for the next night. `shard` counts from 1.
bool audit_keep(const struct night *night, const struct job *job, const char *shard_folder, long shard,
                struct error *error);
