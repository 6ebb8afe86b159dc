// Keeps a campaign to one finding for each bug.
#pragma once

#include "campaign/campaign_state.h"

// Whether this failed run of the plan may be a bug that has no finding yet.
bool causes_may_be_new(struct campaign *campaign, const struct outcome *outcome, const struct plan *plan,
                       const struct channel *channel);
// Runs that fail as this finding did need no further look, unless their faults are elsewhere.
void causes_settle(struct campaign *campaign, const char *signature, const char *statement);
// Whether there is any finding that a new failure could be another form of.
bool causes_are_known(const struct campaign *campaign);
// If the finding's bug is known, lists it as a form of that one, and returns true.
bool causes_absorb(struct campaign *campaign, const struct finding *finding);
