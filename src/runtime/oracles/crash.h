#pragma once

// The target is exiting. If it does so from its own crash handler, fails the run with the fault that called
// that.
void crash_check_exit(void);
