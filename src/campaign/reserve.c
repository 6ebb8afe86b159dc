// A failure has to replay in a new process, whose start is usually hidden behind the shrinking. Without
// shrinking, that start would take longer than most searches. So one job's driver stays unused at first.
#include "campaign/campaign_state.h"

#include "util/clock.h"

#include <math.h>

// With two jobs, a search that outlasts this many starts would have gained more from the second driver.
#define STARTS_IN_RESERVE 2.0
#define MOST_SECONDS_IN_RESERVE 1.0

bool reserve_start_drivers(struct campaign *campaign, struct error *error) {
    const struct campaign_options *options = &campaign->options;
    campaign->has_reserve = options->skip_shrinking && options->jobs > 1 && !options->loans.drivers &&
                            !campaign->summary.record.runs;
    for (long i = 0; !options->loans.drivers && i < options->jobs; i++) {
        bool is_reserve = campaign->has_reserve && i == options->jobs - 1;
        struct driver *driver = is_reserve ? &campaign->spare : &campaign->drivers[i];
        if (driver->state == DRIVER_STOPPED && !driver_start(driver, campaign->target, 0, error))
            return false;
    }
    return true;
}

bool reserve_release_if_due(struct campaign *campaign, struct error *error) {
    double start = campaign->first.seconds,
           due = campaign->spare.began + start + fmin(STARTS_IN_RESERVE * start, MOST_SECONDS_IN_RESERVE);
    bool is_unused = campaign->spare.state != DRIVER_STOPPED;
    if (!campaign->has_reserve || (is_unused && clock_seconds() < due))
        return true;
    campaign->has_reserve = false;
    struct driver *last = &campaign->drivers[campaign->options.jobs - 1];
    if (!is_unused)
        return driver_start(last, campaign->target, 0, error);
    *last = campaign->spare;
    campaign->spare = (struct driver){0};
    return true;
}
