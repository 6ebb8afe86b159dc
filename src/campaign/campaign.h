// A campaign: keeps the drivers busy with the search's tapes, and turns failures into saved cases.
#pragma once

#include "campaign/aim.h"
#include "finding/campaign_record.h"
#include "search/search.h"

struct campaign;
struct driver;

// What a suite lends to the campaign of one of its tests. All zeros for a campaign that stands alone.
struct campaign_loans {
    struct driver *drivers; // one for each job, ready to run the target; the campaign leaves them up
    struct symbols *symbols;
    struct shared_places *places;
    // Whether to search on past this failure without examining it.
    bool (*is_known)(const char *signature, void *context);
    // Findings of other campaigns, or NULL. A failure with the cause of one becomes a form of it, and no
    // finding.
    struct findings *known;
    void (*on_known)(const struct finding *known, void *context);
};

// Everything is borrowed, and must outlive the campaign.
struct campaign_options {
    double began; // clock_seconds() when the command started
    double seconds;
    long runs; // 0 for no limit
    long jobs, shard, shards;
    int replays; // that confirm a finding, or 0 for the usual number
    bool keep_going, skip_shrinking;
    bool levers_were_named; // so one that cannot work is an error, and not a note
    bool stop_when_idle;    // end once no new site has been reached for long
    bool times_only_search; // `seconds` leaves out the time that failures take to examine
    struct campaign_loans loans;
    const char *out, *strategies;
    const char *corpus;                // a folder of tapes to start from and add to, or NULL
    const char *until;                 // go on until a finding's message or signature holds this
    const struct crash_reports *match; // go on until a finding is one of these
    const struct aim_list *aims;
    const struct plan *seed_tape;
    const struct words *notes; // of the caller's, for the summary; or NULL
    void (*on_progress)(const struct campaign *campaign, void *context);
    // A run has failed in a new way, and is about to be shrunk and replayed.
    void (*on_failure)(const char *signature, void *context);
    void (*on_finding)(const struct finding *finding, void *context);
    // For a run that did not fail, and reached nothing that the search counts as new.
    void (*on_dull_run)(const struct plan *plan, const struct channel *channel, void *context);
    void *context;
};

struct campaign_summary {
    struct campaign_record record;
    struct findings findings; // briefs: the stacks stay on disk, so that a long campaign's memory is flat
    struct search_progress progress;
    uint32_t levers;   // those that can work on this target
    bool is_exhausted; // It ended by itself: it ran out of things to try, or long found nothing new.
    bool is_complete;  // Nor is any lead left, and no limit dropped anything.
    bool is_out_of_time;
    bool unlocked_in_window; // The aimed code had a conflict that no lock covered.
    bool has_match;
    bool always_fails; // with nothing injected, so there was no search
    long unconfirmed;  // failed runs that did not fail again in a new process
    double confirming_seconds;
};

struct campaign *campaign_create(struct target *target, const struct campaign_options *options);
// False if the search could not begin, or could not save what it found. One that began and yet tested nothing
// says why in its record's `tested.nothing`.
bool campaign_run(struct campaign *campaign, struct error *error);
const struct campaign_summary *campaign_summary(const struct campaign *campaign);
// What `jostle run --json` prints, as a new reference.
json_t *campaign_summary_to_json(const struct campaign_summary *summary);
void campaign_free(struct campaign *campaign);
