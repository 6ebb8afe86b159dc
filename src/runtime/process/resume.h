// The driver's use of its checkpoints.
#pragma once

#include <stdbool.h>

// Makes the requested run from the last checkpoint that suits it, and waits for its end. False if there is
// none.
bool resume_run(void);
// After any run: tells the supervisor which checkpoints there are, and what stood in the way of others.
void resume_publish(void);
