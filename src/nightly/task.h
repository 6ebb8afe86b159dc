// One job on one shard, as the stages of shard.c share it.
#pragma once

#include "campaign/campaign.h"
#include "nightly/shard.h"

struct task {
    struct night *night;
    const struct shard_options *options;
    const struct job *job;
    struct target target;
    char *folder;                // shards/I-of-N/JOB
    struct job_progress *record; // its part of `progress`
    double budget;               // in seconds, infinite if only runs limit it
    long runs;                   // 0 for no limit

    const char *progress_path;
    struct shard_progress *progress;
    double began, last_saved; // `began` is set back by what earlier attempts spent
    long earlier_runs;

    // Tapes that were the first to act at some site. The search sees only scheduling points, so it misses an
    // error path or a retry that has none; the survey looks for those among these.
    VEC(struct plan) first_faults, first_switches;
    struct counter acted;
    struct losses losses; // its own, without those of its campaigns
};

void task_free(struct task *task);
double task_seconds_left(const struct task *task);
bool task_owns(const struct task *task, const char *name);
// Prints a line of progress.
void task_say(const struct task *task, const char *label, const char *text);
// Notes the time spent, and writes shard.json.
bool task_save(struct task *task, struct error *error);
// Runs a campaign on the task's account. Fills in the options that all of them share. The caller frees
// *campaign whatever the result.
bool task_campaign(struct task *task, struct target *target, struct campaign_options *options,
                   struct campaign **campaign, struct error *error);

// In recheck.c. Replays this shard's part of the known cases, and searches around those that pass.
bool task_recheck(struct task *task, struct error *error);
// In survey.c. Writes survey.json: what each tape of this shard's part of the corpus reaches.
bool task_survey(struct task *task, struct error *error);
