// A failure as a report shows it, its signature, and whether two reports show the same one.
#pragma once

#include "model/limits.h"
#include "symbols/stack.h"
#include "triage/crash/kind_sets.h"

// What the prose around a report may speak of, the most telling first.
enum topic {
    TOPIC_FINALIZERS,
    TOPIC_COLLECTOR,
    TOPIC_THREADS,
    TOPIC_MEMORY,
    TOPIC_SIGNALS,
    TOPIC_DEPTH,
    TOPIC_EXIT,
    TOPIC_CHANCE,
    TOPIC_COUNT
};

// The items are static text.
struct phrases {
    const char **items;
    size_t count, capacity;
};

struct version {
    char *name, *number;
};

// A report owns everything that it points to.
struct crash_report {
    // Set both with crash_report_set_kind() or crash_report_name_kind().
    enum kind kind_id;
    char *kind;          // its name, which for KIND_OTHER is the tool's own word
    char *message;       // the line that says what went wrong, or NULL
    struct stack native; // of the thread that failed
    struct stack python;
    struct stack allocated, freed; // from a sanitizer or Valgrind
    struct stack other;            // the earlier access of a data race
    VEC(char *) mentioned;         // function names in the prose, when there is no trace

    // The rest is set by the reader. All zeros is right for a report made by other means.
    const char *format;    // static text: "gdb", "faulthandler", "AddressSanitizer", "prose"...
    size_t line;           // where the report starts in its file
    size_t copies;         // how often the file shows it
    size_t threads;        // how many threads it shows or names
    size_t depth;          // of the native stack, with the frames that were not kept
    bool has_address;      // whether `address` is known
    uint64_t address;      // of the bad access
    bool from_message;     // `native` is only the function that the message names
    bool python_bystander; // `python` is of another thread, since the one that failed shows no Python frame
    bool collecting;       // Python said that the collector was running
    bool finalizing;       // Python said that it was shutting down
    VEC(char *) notes;     // which binaries its frames were looked up in
    VEC(struct version) versions;
    struct phrases symptoms; // the failures that the prose names, when there is no trace
    bool topics[TOPIC_COUNT];
};

struct crash_reports {
    struct crash_report *items;
    size_t count, capacity;
    struct losses losses; // what the reader had no room for
};

void crash_report_set_kind(struct crash_report *report, enum kind kind);
void crash_report_name_kind(struct crash_report *report, const char *name);
void crash_report_free(struct crash_report *report);
void crash_reports_free(struct crash_reports *reports);

// The stack that says most about the failure: the native one, or else the Python one. It may be empty.
const struct stack *crash_report_stack(const struct crash_report *report);
// Whether some frame is the target's own or the interpreter's, and not libc's or a handler's.
bool crash_report_has_telling_frame(const struct crash_report *report);
bool crash_report_has_trace(const struct crash_report *report);
// The caller frees it.
char *crash_report_signature(const struct crash_report *report);

// Whether one failure could show as both kinds.
bool crash_kinds_agree(enum kind first, enum kind second);
// Whether two messages, of which either may be NULL, say the same but for numbers, addresses and prefixes.
bool crash_messages_agree(const char *first, const char *second);
// Whether two reports show the same crash, though one may lack inlined frames, symbols or a native stack, or
// know the exact kind (heap-use-after-free) where the other saw only its effect (segv).
bool crash_reports_match(const struct crash_report *first, const struct crash_report *second);
