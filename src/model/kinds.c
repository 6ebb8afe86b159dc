#include "model/kinds.h"

#include "model/names.h"

static const char LOOK_EARLIER[] = "The damage is often done before the failure. A run with --sanitizer "
                                   "address stops at the first bad access.";
static const char CHECK_OWNER[] = "Compare the stack that released the memory with the one that failed. Hold "
                                  "a reference or a lock across the gap between them.";
static const char CHECK_INVARIANT[] =
    "Read the message for the condition that broke, and the story for what changed it.";
static const char CHECK_BOUNDS[] = "Check whether the size or index can change between its test and its use.";
static const char CHECK_TRACKING[] = "Track an object once, after its fields are set, and untrack it before "
                                     "its deallocator clears or frees anything.";
static const char CHECK_COMPLETION[] =
    "Follow each path that completes or cancels the operation. Exactly one of them must call the callback.";

const struct kind_row kind_rows[KIND_COUNT] = {
    [KIND_NONE] = {"none", .meaning = "Nothing failed.", .advice = ""},
    [KIND_OTHER] = {"other", .meaning = "A sanitizer or one of Jostle's checks reported a failure.",
                    .advice = CHECK_INVARIANT},
#define KIND(id, ...) [KIND_##id] = {__VA_ARGS__},
#include "model/kinds.def"
};

enum kind kind_named(const char *name) {
    for (enum kind kind = KIND_OTHER; name && kind < KIND_COUNT; kind++)
        if (name_is(kind_rows[kind].name, name))
            return kind;
    return name ? KIND_OTHER : KIND_NONE;
}
