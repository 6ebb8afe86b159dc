// --leaks: calls the function many times in one run, first as it is and then down each of its error paths.
#pragma once

#include "campaign/campaign_state.h"

bool leaks_look(struct campaign *campaign, struct runner *runner, struct error *error);
