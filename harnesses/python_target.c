// The program behind `jostle fuzz FILE.py:FUNCTION --engine libfuzzer`. One binary serves every interpreter.
#include "host/python_target.h"

#include <jostle/harness.h>

void jostle_harness_setup(void) {
    jostle_python_target_load();
}

void jostle_harness(void) {
    jostle_python_target_call();
}
