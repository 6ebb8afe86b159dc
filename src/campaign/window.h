// A saved case's window: the code where its choices acted, and where it failed. After a rebuild the tape's
// steps and addresses no longer match, so only a search aimed there can say whether the bug is gone.
#pragma once

#include "campaign/campaign.h"

// Aims at the code where the choices acted, and at the code that failed. False if no choice has a stack.
bool window_aim(const struct finding *finding, struct aim_list *aims);
enum window_verdict {
    WINDOW_STILL_FAILS,
    WINDOW_SAFE,        // Every lead there was tried, no conflict there lacked a lock, and no limit dropped
                        // anything.
    WINDOW_NOT_SEEN,    // It was searched, but not to its end.
    WINDOW_NOT_REACHED, // A lever that the case needs never fired, or none did inside the window.
};
// `needed`: the case's levers.
enum window_verdict window_verdict(const struct campaign_summary *summary, uint32_t needed, bool has_window);
