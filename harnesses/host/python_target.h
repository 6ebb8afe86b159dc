// For Jostle's own program that runs a Python harness under libFuzzer. This is no part of the public API.
#pragma once

// Loads --function=NAME from --file=PATH. --focus=MODULE is as for `jostle run`.
void jostle_python_target_load(void);
void jostle_python_target_call(void);
