// The first run of the empty tape, which also settles whether the target's waits are to be cut short.
#pragma once

#include "campaign/campaign_state.h"

// As runner_run() of the empty tape. Sets the target's `waits`.
bool short_waits_first_run(struct campaign *campaign, struct runner *runner, struct request request,
                           struct outcome *outcome, struct error *error);
