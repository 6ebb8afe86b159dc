// From a job of the config to something that can run on this machine.
#pragma once

#include "nightly/config.h"

// Whether every ${VARIABLE} that the job names is set. Runs nothing.
bool job_check_variables(const struct config *config, const struct job *job, struct error *error);
// Runs the job's build command, if it has one. Its output goes to stderr.
bool job_build(const struct config *config, const struct job *job, struct error *error);
// The target must be freed whatever the result. `processes` share the machine's memory.
bool job_target(const struct config *config, const struct job *job, long processes, struct target *target,
                struct error *error);
// The job's folder of seed tapes, or NULL if it names none. The caller frees it.
char *job_seeds(const struct config *config, const struct job *job);
// Adds the paths of the tests that an audit is to watch.
void job_tests(const struct config *config, const struct job *job, struct words *paths);
