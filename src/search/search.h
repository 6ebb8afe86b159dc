// Decides what to run next. Time is shared between strategies by fair queueing, weighted by how promising
// their next lead is and by the new coverage that they have yielded. Costs are counted, never timed, so one
// seed gives one sequence of tapes.
#pragma once

#include "search/shared_places.h"
#include "search/strategy.h"
#include "util/error.h"

struct search_options {
    uint64_t seed;
    uint32_t levers;
    bool has_focus, can_stress;
    const char *strategies; // comma-separated, or NULL for all
    long shard, shards;     // this search takes the tapes that search_shard_of() gives it
    struct abilities abilities;
    // The campaign's time, or 0 if it is bounded by runs and must be repeatable; and that of its first run.
    double seconds, baseline_seconds;
    struct shared_places *places; // borrowed: what the other tests of a suite have tried; or NULL
};

bool search_check_strategies(const char *list, struct error *error);
// The list of strategies that inject these faults and try no schedules. The caller frees it.
char *search_fault_strategies(uint32_t levers);
struct search *search_create(const struct search_options *options);
void search_free(struct search *search);

// Which of the shards runs this tape, counting from 0.
long search_shard_of(const struct plan *plan, long shards);

// Queues a stored tape to be run early and built on.
void search_add_seed(struct search *search, const struct plan *plan);
// Replaces the proposal's plan. False if there is nothing to try for now.
bool search_propose(struct search *search, struct proposal *proposal);
// Takes in a run that ended, failed or not. Returns whether it reached anything new.
// The first must be of the empty tape, with `searcher` set to SIZE_MAX.
bool search_observe(struct search *search, const struct proposal *proposal, const struct channel *channel,
                    bool failed);

struct search_progress {
    // Distinct sites, pairs of conflicting instructions, and interleavings.
    size_t sites, conflicts, schedules;
    size_t main_sites; // of the first thread, outside finalization and the starting of threads
    size_t chances[LEVER_COUNT], fired[LEVER_COUNT];
    size_t aimed_runs; // in which a choice took effect inside the aimed code
    size_t focus_sites;
    // Leads that have been run, and those that wait, but for their repeats with guard pages.
    size_t leads_tried, leads_left, aimed_leads_left;
    uint32_t most_threads;
    struct losses losses; // of the search itself, without those of its runs
};
const struct search_progress *search_progress(const struct search *search);
const char *search_strategy_name(const struct search *search, const struct proposal *proposal);
