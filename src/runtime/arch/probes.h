// A probe is the code that logs one translated instruction's access. A muted one is jumped over.
#pragma once

#include "runtime/arch/emitter.h"

bool probes_start(uint8_t *cache);
// Whether a block of this many instructions can still get its probes.
bool probes_have_room(size_t instructions);
// The probe runs from `start` to where the emitter is now.
void probe_add(uint32_t instruction, uint8_t *start, const struct emitter *out);
void probes_unmute(void);
