// The lines of the sanitizers and Valgrind.
#include "triage/read/frames.h"
#include "triage/read/refine.h"
#include "util/scan.h"
#include "util/text.h"

#include <stdio.h>
#include <string.h>

static bool sanitizer_kind(const char *text, struct marker *marker) {
    static const struct {
        const char *text, *kind;
    } names[] = {{"SEGV", "segv"},
                 {"access-violation", "segv"},
                 {"BUS", "bus-error"},
                 {"hard rss limit", "out-of-memory"},
                 {"soft rss limit", "out-of-memory"},
                 {"FPE", "arithmetic-error"},
                 {"ILL", "illegal-instruction"},
                 {"ABRT", "abort"},
                 {"TRAP", "trap"},
                 {"attempting double-free", "double-free"},
                 {"attempting free", "invalid-free"},
                 {"attempting to call", "invalid-free"},
                 {"bad-free", "invalid-free"},
                 {"data race", "data-race"},
                 {"lock-order-inversion", "deadlock"},
                 {"signal-unsafe call", "signal-unsafe-call"},
                 {"detected memory leaks", "memory-leak"},
                 {"requested allocation size", "allocation-size-too-big"},
                 {"allocator is out of memory", "out-of-memory"},
                 {"out of memory", "out-of-memory"},
                 {"thread leak", "thread-leak"},
                 {"unlock of an unlocked", "mutex-misuse"},
                 {"destroy of a locked", "mutex-misuse"},
                 {"double lock", "mutex-misuse"},
                 {"use of an invalid mutex", "mutex-misuse"},
                 {"signal handler spoils errno", "signal-spoils-errno"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_starts_with(text, names[i].text))
            return marker_set_kind(marker, names[i].kind);
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz-");
    snprintf(marker->kind, sizeof marker->kind, "%.*s", (int)length, text);
    // Jostle's own blocks may name any kind. Elsewhere one word is the start of a sentence.
    return length && (strchr(marker->kind, '-') || text_equals(marker->format, "JostleSanitizer"));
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
        *marker->kind = '\0';
        marker->type = summary ? MARK_SUMMARY : MARK_NOISE;
    } else if (summary) {
        marker->type = MARK_SUMMARY;
        const char *function = text_after(text, " in ");
        if (function)
            frame_set_function(&marker->origin, function, function + strlen(function));
    } else if (name_in(marker->kind, "abort illegal-instruction trap")) {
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
    return marker_set_kind(marker, !inside ? "heap-buffer-overflow" : freed ? "heap-use-after-free" : "");
}
