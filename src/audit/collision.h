// Data races in a stock binary, as in TSVD: one thread is held just before a plain access while another
// reaches the same word. Nothing can then order the two.
#pragma once

#include "symbols/symbols.h"

// Whether no lock seems to cover the two accesses, and neither instruction is an atomic one.
bool conflict_is_bare(const struct conflict *conflict);
// Reads a trace, made with `lists_modules`, in which `pause` held a thread at an instruction. Gives the
// conflict in which the other thread touched that instruction's word meanwhile, or NULL. `other` is its
// access, or NULL if that thread did nothing before the pause.
const struct conflict *collision_in(const struct channel *channel, const struct choice *pause,
                                    uint16_t other_thread, const struct visit *other);
// "read in get (cache.c:8) and write in put (cache.c:21)", which the caller frees. NULL if debug information
// shows that both are atomic: on x86 an atomic load or store is a plain instruction.
char *collision_describe(const struct channel *channel, const struct conflict *conflict,
                         struct symbols *symbols);
