// One shard's night. For each job: build, recheck the known cases, search, then survey the corpus. Progress
// is saved every second, and a later run of the same shard goes on from there.
#pragma once

#include "nightly/store.h"

struct shard_options {
    long shard, shards; // counting from 0
    long seed;          // negative for the number of the night
    long processes;
    double seconds;          // for the whole shard, builds aside; 0 for no limit
    long runs;               // for each job, in place of the config's; 0 if not given
    const char *const *only; // names of targets or jobs; none means all
    size_t only_count;
};

// The caller frees it.
char *shard_name(const struct shard_options *options);
bool shard_wants(const struct shard_options *options, const struct job *job);
// The caller holds the lock called shard_name(). False if the shard could not finish; a job that cannot run
// is only recorded.
bool shard_run(struct night *night, const struct shard_options *options, struct error *error);
