// Names and source lines for code addresses: from DWARF where there is any, separate debug files included,
// and else from symbol tables. Binaries and answers are cached. The network is used only with
// JOSTLE_DEBUGINFOD=1.
#pragma once

#include "model/channel.h"
#include "symbols/stack.h"

struct symbols;

struct symbols *symbols_create(void);
void symbols_free(struct symbols *symbols);

// Appends the frames at this address of the file: those inlined there, then the function that holds them.
void symbols_resolve(struct symbols *symbols, const char *path, uint64_t offset, struct stack *stack);
// Appends a run's native frames, without the runtime's own. DWARF is slow, and only the first `detailed` get
// it.
void symbols_resolve_stack(struct symbols *symbols, const struct channel *channel,
                           const struct raw_stack *raw, size_t detailed, struct stack *stack);
// Fills in frames that know only their module and offset, as a sanitizer prints them.
void symbols_complete(struct symbols *symbols, struct stack *stack);
// Where the function starts, or 0 if the file has none or several of that name.
uint64_t symbols_start_of(struct symbols *symbols, const char *path, const char *function);
// Adds the functions of this name to the aims. Returns how many.
size_t symbols_aim(struct symbols *symbols, const struct raw_module *module, const char *function,
                   struct aims *aims);
// Whether the file uses CPython's C API.
bool symbols_calls_python(struct symbols *symbols, const char *path);
// The file's debug information, or NULL. Borrowed.
struct Dwarf *symbols_dwarf(struct symbols *symbols, const char *path);
// In hex, or "" if the file has none or cannot be read. Borrowed.
const char *symbols_build_id(struct symbols *symbols, const char *path);

void stack_from_python(const struct raw_stack *raw, struct stack *stack);
