// What a campaign prints while it runs and when it ends. With --json all of it goes to stderr.
#pragma once

#include "campaign/campaign.h"

struct progress {
    FILE *out;
    bool is_live,
        has_line; // On a terminal one line is redrawn; elsewhere a plain line comes ever more rarely.
    double next_line;
};

// Sets the options' callbacks. `progress` must outlive the campaign.
void progress_attach(struct progress *progress, struct campaign_options *options, bool is_json);
void progress_clear(struct progress *progress);
// What was explored, and the notes.
void progress_summarize(struct progress *progress, const struct campaign_summary *summary);
// The number of processors that this process may use.
long default_jobs(void);
