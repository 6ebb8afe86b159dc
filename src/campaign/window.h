// A saved case's window: the code where its choices acted. After a rebuild the tape's steps and addresses no
// longer match, so only a search aimed there can say whether the bug is gone.
#pragma once

#include "campaign/campaign.h"

// Returns false if no choice has a stack. The aims are then the code that failed.
bool window_aim(const struct finding *finding, struct aim_list *aims);
// Whether the campaign used every lever that the case needs, inside the window if it has one.
bool window_was_reached(const struct campaign_summary *summary, uint32_t needed, bool has_window);
