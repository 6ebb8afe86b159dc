// Fields of objects and types. Callers must first test `py.has_known_layouts`.
#pragma once

#include "runtime/python/api.h"

// Offsets in a type, after the object header.
enum type_slot {
    SLOT_BASIC_SIZE = 16,
    SLOT_ITEM_SIZE = 24,
    SLOT_DEALLOC = 32,
    SLOT_TRAVERSE = 168,
    SLOT_METHODS = 216,
    SLOT_BASE = 240,
    SLOT_INIT = 280,
    SLOT_NEW = 296
};

static inline uintptr_t type_slot(const object *type, enum type_slot slot) {
    return FIELD(uintptr_t, type, py.header_size + slot);
}
// The function that an extension put in this slot of the type or of a base, or 0.
uintptr_t extension_slot(const object *type, enum type_slot slot);
// On a build with the GIL.
ssize_t references_of(const object *instance);
// The name of the type of the object that a live block holds, or NULL. It is safe on any version.
const char *type_name_in_block(const void *block, size_t size);
