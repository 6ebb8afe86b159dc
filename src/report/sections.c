#include "report/sections.h"

#include "report/escape.h"
#include "report/wording.h"
#include "util/counter.h"
#include "util/random.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

enum { BRIEF_THREAD_SECTIONS = 6, MOST_NAMED_THREADS = 4, LONGEST_TITLE = 400 };

// In the order shown.
enum role { FAILED, AWAITED, STUCK, BYSTANDER };

struct thread_group {
    const struct thread_at_failure *thread; // the first
    enum role role;
    uint64_t likeness;
    size_t count;
    long ids[MOST_NAMED_THREADS];
};

struct thread_groups {
    struct thread_group *items;
    size_t count, capacity;
};

static bool is_stuck(const struct finding *finding) {
    return finding->kind.id == KIND_DEADLOCK || finding->kind.id == KIND_LIVELOCK ||
           finding->kind.id == KIND_TIMEOUT;
}

// The threads that another's state names, as in "...that T2 holds".
static void count_awaited(const struct finding *finding, struct counter *awaited) {
    VEC_EACH (thread, &finding->threads)
        for (const char *at = or_empty(thread->state); (at = strchr(at, 'T')); at++)
            if (isdigit((unsigned char)at[1]))
                counter_add(awaited, strtoul(at + 1, NULL, 10));
}

static enum role role_of(const struct thread_at_failure *thread, const struct counter *awaited, bool hang) {
    if (thread->failed)
        return FAILED;
    if (!hang)
        return BYSTANDER;
    return counter_get(awaited, (uint64_t)thread->at.thread) ? AWAITED : STUCK;
}

// Equal for threads that look alike.
static uint64_t likeness(const struct thread_at_failure *thread) {
    uint64_t hash = hash_text(or_empty(thread->state));
    const struct stack *stacks[] = {&thread->at.native, &thread->at.python};
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        VEC_EACH (frame, stacks[i]) {
            hash = hash_pair(hash_pair(hash, hash_text(or_empty(frame->function))),
                             hash_text(or_empty(frame->file)));
            hash = hash_pair(hash_pair(hash, frame->offset), (uint64_t)frame->line);
        }
    return hash;
}

static void group_threads(const struct finding *finding, bool merge, struct thread_groups *groups) {
    struct counter awaited = {0};
    count_awaited(finding, &awaited);
    VEC_EACH (thread, &finding->threads) {
        struct thread_group own = {thread, role_of(thread, &awaited, is_stuck(finding)), likeness(thread)};
        size_t at = merge && own.role >= STUCK ? 0 : groups->count;
        while (at < groups->count &&
               (groups->items[at].role != own.role || groups->items[at].likeness != own.likeness))
            at++;
        if (at == groups->count)
            VEC_PUSH(groups, own);
        struct thread_group *group = &groups->items[at];
        if (group->count < MOST_NAMED_THREADS)
            group->ids[group->count] = thread->at.thread;
        group->count++;
    }
    counter_free(&awaited);
}

// Takes `title`.
static void add_section(struct sections *sections, char *title, const struct thread_stacks *at,
                        bool explains) {
    VEC_PUSH(sections, (struct section){shorten(escape_line(title), LONGEST_TITLE), at, explains});
    free(title);
}

static void add_thread_section(struct sections *sections, const struct thread_group *group, bool hang) {
    char *title = NULL;
    for (size_t index = 0; index < group->count && index < MOST_NAMED_THREADS; index++)
        text_append(&title, "%s%s", index ? ", " : "", thread_name(group->ids[index]).text);
    if (group->count > MOST_NAMED_THREADS)
        text_append(&title, " and %zu more", group->count - MOST_NAMED_THREADS);
    const char *state = or_empty(group->thread->state);
    if (group->role == FAILED && !(hang && *state))
        text_append(&title, *state ? " failed here (%s)" : " failed here%s", state);
    else if (*state)
        text_append(&title, group->count > 1 ? ": each %s" : " %s", state);
    add_section(sections, title, &group->thread->at, group->role != BYSTANDER);
}

static void add_memory_section(struct sections *sections, const struct thread_stacks *at, const char *event) {
    if (!at)
        return;
    char *title = at->thread < 0 ? text_format("the block was %s here", event)
                                 : text_format("%s %s the block here", thread_name(at->thread).text, event);
    add_section(sections, title, at, true);
}

void sections_make(const struct finding *finding, enum report_detail detail, struct sections *sections) {
    *sections = (struct sections){0};
    struct thread_groups groups = {0};
    group_threads(finding, detail != REPORT_EVERYTHING, &groups);
    for (enum role role = FAILED; role < BYSTANDER; role++)
        VEC_EACH (group, &groups) {
            const struct thread_stacks *at = &group->thread->at;
            // A leak is found after the calls, when no stack is left to show.
            if (group->role != role ||
                (kind_has(finding->kind.id, KIND_IS_LEAK) && !at->native.count && !at->python.count))
                continue;
            if (detail == REPORT_BRIEF && sections->count == BRIEF_THREAD_SECTIONS)
                sections->threads_left_out += group->count;
            else
                add_thread_section(sections, group, is_stuck(finding));
        }
    add_memory_section(sections, finding->memory.freed, "freed");
    add_memory_section(sections, finding->memory.allocated, "allocated");
    VEC_EACH (group, &groups)
        if (group->role == BYSTANDER && detail != REPORT_BRIEF)
            add_thread_section(sections, group, false);
    VEC_FREE(&groups);
}

void sections_free(struct sections *sections) {
    VEC_EACH (section, sections)
        free(section->title);
    VEC_FREE(sections);
}
