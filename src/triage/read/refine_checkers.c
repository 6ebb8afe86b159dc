// The lines of the sanitizers and Valgrind.
#include "triage/crash/kind_sets.h"
#include "triage/read/frames.h"
#include "triage/read/refine.h"
#include "util/scan.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>

static bool sanitizer_kind(const char *text, struct marker *marker) {
    static const struct {
        const char *text;
        enum kind kind;
    } names[] = {{"SEGV", KIND_SEGV},
                 {"access-violation", KIND_SEGV},
                 {"BUS", KIND_BUS_ERROR},
                 {"hard rss limit", KIND_OUT_OF_MEMORY},
                 {"soft rss limit", KIND_OUT_OF_MEMORY},
                 {"FPE", KIND_ARITHMETIC_ERROR},
                 {"ILL", KIND_ILLEGAL_INSTRUCTION},
                 {"ABRT", KIND_ABORT},
                 {"TRAP", KIND_TRAP},
                 {"attempting double-free", KIND_DOUBLE_FREE},
                 {"attempting free", KIND_INVALID_FREE},
                 {"attempting to call", KIND_INVALID_FREE},
                 {"bad-free", KIND_INVALID_FREE},
                 {"data race", KIND_DATA_RACE},
                 {"lock-order-inversion", KIND_DEADLOCK},
                 {"signal-unsafe call", KIND_SIGNAL_UNSAFE_CALL},
                 {"detected memory leaks", KIND_MEMORY_LEAK},
                 {"requested allocation size", KIND_ALLOCATION_SIZE_TOO_BIG},
                 {"allocator is out of memory", KIND_OUT_OF_MEMORY},
                 {"out of memory", KIND_OUT_OF_MEMORY},
                 {"thread leak", KIND_THREAD_LEAK},
                 {"unlock of an unlocked", KIND_MUTEX_MISUSE},
                 {"destroy of a locked", KIND_MUTEX_MISUSE},
                 {"double lock", KIND_MUTEX_MISUSE},
                 {"use of an invalid mutex", KIND_MUTEX_MISUSE},
                 {"signal handler spoils errno", KIND_SIGNAL_SPOILS_ERRNO}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(text, names[i].text))
            return marker_set_kind(marker, names[i].kind);
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz-");
    snprintf(marker->other_kind, sizeof marker->other_kind, "%.*s", (int)length, text);
    marker->kind_id = kind_named(marker->other_kind);
    // Jostle's own blocks may name any kind. Elsewhere one word is the start of a sentence.
    return length && (strchr(marker->other_kind, '-') || text_equals(marker->format, "JostleSanitizer"));
}

bool refine_sanitizer(const struct found *found, struct marker *marker) {
    static const char *const tools[] = {
        "AddressSanitizer",           "ThreadSanitizer", "LeakSanitizer", "MemorySanitizer",
        "UndefinedBehaviorSanitizer", "JostleSanitizer"};
    const char *name = found->start, *text = skip_spaces(found->end);
    while (name > found->line && is_word(name[-1]))
        name--;
    for (size_t i = 0; i < COUNT_OF(tools); i++)
        if (text_starts_with(name, tools[i]))
            marker->format = tools[i];
    marker->message = name;
    marker->one_stack = true;
    bool summary = memmem(found->line, (size_t)(name - found->line), "SUMMARY:", 8);
    if (!marker->format)
        return false;
    if (!sanitizer_kind(text, marker)) {
        marker->kind_id = KIND_NONE;
        marker->type = summary ? MARK_SUMMARY : MARK_NOISE;
    } else if (summary) {
        marker->type = MARK_SUMMARY;
        const char *function = text_after(text, " in ");
        if (function)
            frame_set_function(&marker->origin, function, function + strlen(function));
    } else if (kind_in(marker->kind_id, KINDS(KIND_ABORT, KIND_ILLEGAL_INSTRUCTION, KIND_TRAP))) {
        marker->type = MARK_SIGNAL; // so that it does not displace the message that came before it
    }
    return true;
}

// "FILE:LINE:COLUMN: runtime error: ..."
bool refine_runtime_error(const struct found *found, struct marker *marker) {
    const char *file = found->start;
    while (file > found->line && file[-1] != ' ')
        file--;
    if (file == found->start || !(is_digit(found->start[-1]) || strchr(">)", found->start[-1])))
        return false;
    frame_set_source(&marker->origin, file, found->start);
    marker->message = file;
    return marker->one_stack = true;
}

bool refine_one_stack(const struct found *found, struct marker *marker) {
    if (*found->start == ' ')
        marker->message = found->line;
    return marker->one_stack = true;
}

bool refine_valgrind_signal(const struct found *found, struct marker *marker) {
    return refine_one_stack(found, marker) && refine_named_signal(found, marker);
}

// Valgrind tells what an invalid access was only when it describes the address.
bool refine_valgrind_block(const struct found *found, struct marker *marker) {
    bool inside = strstr(found->line, " inside a"), freed = strstr(found->end, "free'd");
    marker->type = freed ? MARK_FREED : MARK_ALLOCATED;
    return marker_set_kind(marker, !inside ? KIND_HEAP_BUFFER_OVERFLOW
                                   : freed ? KIND_HEAP_USE_AFTER_FREE
                                           : KIND_NONE);
}
