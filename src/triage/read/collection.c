#include "triage/read/collection.h"

#include "triage/read/infer.h"
#include "util/random.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

// In lines: how far apart the Python half and the native half of one crash may be.
enum { HALVES_REACH = 40 };

#define SWAP(first, second)                  \
    do {                                     \
        __typeof__(first) swapped = (first); \
        (first) = (second);                  \
        (second) = swapped;                  \
    } while (0)

static size_t length_of(const char *text) {
    return text ? strlen(text) : 0;
}

static size_t bytes_of(const struct crash_report *report) {
    const struct stack *stacks[] = {&report->native, &report->python, &report->allocated, &report->freed,
                                    &report->other};
    size_t bytes = 0;
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        VEC_EACH (frame, stacks[i])
            bytes += 2 * sizeof *frame + length_of(frame->function) + length_of(frame->module) +
                     length_of(frame->file);
    return bytes;
}

static bool has_native_trace(const struct crash_report *report) {
    return report->native.count && !report->from_message;
}

static bool is_vague(const struct crash_report *report) {
    return kind_in(report->kind_id, KINDS(FAULT_KINDS, KIND_ABORT, KIND_TIMEOUT));
}

static bool same_kind(const struct crash_report *first, const struct crash_report *second) {
    return text_equals(first->kind, second->kind); // by name, which tells KIND_OTHER's apart
}

static bool is_told_by_message(const struct crash_report *report) {
    return kind_in(report->kind_id, KINDS(KIND_FATAL_ERROR, KIND_ASSERTION, KIND_UNDEFINED_BEHAVIOR));
}

static bool is_survivable(const struct crash_report *report) {
    return kind_in(report->kind_id, KINDS(KIND_DATA_RACE, KIND_UNDEFINED_BEHAVIOR, KIND_MEMORY_LEAK));
}

static void take_longer(struct stack *kept, struct stack *other) {
    if (other->count > kept->count)
        SWAP(*kept, *other);
}

// Adds to `kept` whatever only `other` knows, and frees `other`.
static void absorb(struct crash_report *kept, struct crash_report *other) {
    if (kept->kind_id == KIND_UNKNOWN || (is_vague(kept) && !is_vague(other))) {
        SWAP(kept->kind, other->kind);
        SWAP(kept->kind_id, other->kind_id);
        if (other->message)
            SWAP(kept->message, other->message);
    }
    if (!kept->message)
        SWAP(kept->message, other->message);
    if (other->native.count > kept->native.count || (kept->from_message && has_native_trace(other))) {
        SWAP(kept->native, other->native);
        kept->from_message = other->from_message;
        SWAP(kept->notes, other->notes);
        kept->depth = other->depth;
        kept->format = other->format;
    }
    if (other->python.count > kept->python.count)
        kept->python_bystander = other->python_bystander;
    take_longer(&kept->python, &other->python);
    take_longer(&kept->allocated, &other->allocated);
    take_longer(&kept->freed, &other->freed);
    take_longer(&kept->other, &other->other);
    if (other->threads > kept->threads)
        kept->threads = other->threads;
    kept->collecting |= other->collecting;
    kept->finalizing |= other->finalizing;
    crash_report_free(other);
}

// A signature leaves out the message, which is all that tells two reports apart when they have no frames.
static uint64_t key_of(const struct crash_report *report) {
    char *signature = crash_report_signature(report);
    // A trace that lost its headline is most often that of a segmentation fault.
    uint64_t key =
        hash_pair(hash_text(signature + strlen(report->kind)),
                  hash_text(report->kind_id == KIND_UNKNOWN ? kind_name(KIND_SEGV) : report->kind));
    free(signature);
    // Where the names say too little, the places tell: every libc frame, a nameless top frame, a panic's
    // line.
    const struct stack *stack = &report->native;
    const struct frame *top = stack->count ? &stack->items[stack_first_that_matters(stack)] : NULL;
    if (top && !crash_report_has_telling_frame(report))
        VEC_EACH (frame, stack)
            key = hash_pair(key, frame->function ? hash_text(frame->function) : frame->offset);
    else if (top && !top->function && report->kind_id != KIND_STACK_OVERFLOW)
        key = hash_pair(key, top->offset + (report->kind_id == KIND_PANIC ? (uint64_t)top->line : 0));
    if (!has_native_trace(report) && is_told_by_message(report))
        for (const char *at = report->message; at && *at; at++)
            key = is_hex(*at) ? key : hash_pair(key, (unsigned char)*at);
    return key;
}

static void store_latest(struct collection *self) {
    struct crash_report *report = &self->latest;
    if (!report->kind)
        return;
    uint64_t key = key_of(report);
    size_t index = 0;
    while (index < self->keys.count && self->keys.items[index] != key)
        index++;
    if (index < self->keys.count) {
        struct crash_report *first = &self->reports.items[index];
        first->copies++;
        if (self->bytes < MAX_REPORT_BYTES) {
            self->bytes -= bytes_of(first);
            absorb(first, report);
            self->bytes += bytes_of(first);
        } else {
            self->reports.losses.of[LIMIT_REPORT_BYTES]++;
        }
    } else if (self->keys.count < MAX_REPORTS && self->bytes < MAX_REPORT_BYTES) {
        report->copies = 1;
        self->bytes += bytes_of(report);
        VEC_PUSH(&self->keys, key);
        VEC_PUSH(&self->reports, *report);
        *report = (struct crash_report){0};
    } else {
        self->reports.losses.of[LIMIT_REPORTS]++;
    }
    crash_report_free(report);
}

// Whether one has only the Python stack and the other only the native one, as when faulthandler speaks first
// and a sanitizer or a debugger next.
static bool are_halves(const struct crash_report *first, const struct crash_report *second) {
    return !is_survivable(first) && !is_survivable(second) &&
           has_native_trace(first) != has_native_trace(second) &&
           !first->python.count != !second->python.count && crash_report_has_trace(first) &&
           crash_report_has_trace(second) && crash_kinds_agree(first->kind_id, second->kind_id) &&
           (is_vague(first) || is_vague(second) || same_kind(first, second));
}

void collection_add(struct collection *self, struct crash_report *report, size_t end) {
    // A line such as "Thread 2:" opens a report, which may then come to nothing. Logs are full of killed
    // jobs.
    if (kind_in(report->kind_id, KINDS(KIND_UNKNOWN, KIND_KILLED)) && !report->native.count &&
        !report->python.count) {
        crash_report_free(report);
        return;
    }
    if (self->latest.kind && report->line <= self->latest_end + HALVES_REACH &&
        are_halves(&self->latest, report)) {
        absorb(&self->latest, report);
    } else {
        store_latest(self);
        self->latest = *report;
    }
    self->latest_end = end;
}

// Whether `part` adds nothing to `whole`: a copy that was cut off, or a message quoted in a title.
static bool is_part_of(const struct crash_report *part, const struct crash_report *whole) {
    if (!crash_kinds_agree(part->kind_id, whole->kind_id) || !crash_report_has_trace(whole))
        return !crash_report_has_trace(part) && is_vague(part) && !is_vague(whole) &&
               crash_kinds_agree(part->kind_id, whole->kind_id);
    if (!crash_report_has_trace(part) && is_told_by_message(part))
        return crash_messages_agree(part->message, whole->message);
    if (part->kind_id == KIND_PANIC && part->from_message)
        return crash_reports_match(part, whole);
    if (!crash_report_has_trace(part))
        return is_vague(part) || same_kind(part, whole);
    return (is_vague(part) || same_kind(part, whole)) &&
           (part->from_message || stack_starts_with(&whole->native, &part->native)) &&
           stack_starts_with(&whole->python, &part->python) &&
           (has_native_trace(whole) || is_vague(part) || crash_messages_agree(part->message, whole->message));
}

void collection_finish(struct collection *self, struct crash_reports *out) {
    store_latest(self);
    VEC_EACH (part, &self->reports) {
        VEC_EACH (whole, &self->reports) {
            if (whole == part || !whole->kind || !is_part_of(part, whole))
                continue;
            whole->copies += crash_report_has_trace(part) ? part->copies : 0;
            absorb(whole, part);
            break;
        }
    }
    VEC_EACH (report, &self->reports)
        if (report->kind)
            VEC_PUSH(out, *report);
    losses_add(&out->losses, &self->reports.losses);
    VEC_FREE(&self->reports);
    VEC_FREE(&self->keys);
    *self = (struct collection){0};
}
