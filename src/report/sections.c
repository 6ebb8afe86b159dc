#include "report/sections.h"

#include "report/escape.h"
#include "report/wording.h"
#include "util/json.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

enum { BRIEF_THREAD_SECTIONS = 6, MOST_NAMED_THREADS = 4, LONGEST_TITLE = 400 };

// In the order shown.
enum role { FAILED, AWAITED, STUCK, BYSTANDER };

struct thread_group {
    const json_t *thread; // the first
    enum role role;
    size_t count;
    json_int_t ids[MOST_NAMED_THREADS];
};

struct thread_groups {
    struct thread_group *items;
    size_t count, capacity;
};

static bool is_hang(const json_t *finding) {
    const char *kind = json_get_text(finding, "kind", NULL);
    return text_equals(kind, "deadlock") || text_equals(kind, "livelock") || text_equals(kind, "timeout");
}

// The threads that another's state names ("...that T2 holds"), as keys of a new object.
static json_t *awaited_threads(const json_t *threads) {
    json_t *awaited = json_object();
    size_t index;
    const json_t *thread;
    json_array_foreach (threads, index, thread)
        for (const char *at = json_get_text(thread, "state", ""); (at = strchr(at, 'T')); at++)
            if (isdigit((unsigned char)at[1]))
                json_object_setn_new(awaited, at + 1, strspn(at + 1, "0123456789"), json_true());
    return awaited;
}

static enum role role_of(const json_t *thread, const json_t *awaited, bool hang) {
    if (json_is_true(json_object_get(thread, "failed")))
        return FAILED;
    if (!hang)
        return BYSTANDER;
    char id[24];
    snprintf(id, sizeof id, "%lld", json_get_integer(thread, "id", -1));
    return json_object_get(awaited, id) ? AWAITED : STUCK;
}

// Equal for threads that look alike. The caller frees it.
static char *likeness(const json_t *thread) {
    json_t *parts = json_pack("[O?O?O?]", json_object_get(thread, "state"), json_object_get(thread, "native"),
                              json_object_get(thread, "python"));
    char *text = json_dumps(parts, JSON_COMPACT);
    json_decref(parts);
    return text;
}

static void group_threads(const json_t *finding, bool merge, struct thread_groups *groups) {
    const json_t *threads = json_object_get(finding, "threads"), *thread;
    json_t *awaited = awaited_threads(threads), *group_of = json_object();
    size_t index;
    json_array_foreach (threads, index, thread) {
        if (!json_is_object(thread))
            continue;
        enum role role = role_of(thread, awaited, is_hang(finding));
        char *key = merge && role >= STUCK ? likeness(thread) : NULL;
        size_t at = key ? (size_t)json_get_integer(group_of, key, (json_int_t)groups->count) : groups->count;
        if (at >= groups->count) {
            at = groups->count;
            VEC_PUSH(groups, (struct thread_group){.thread = thread, .role = role});
            if (key)
                json_object_set_new(group_of, key, json_integer((json_int_t)at));
        }
        struct thread_group *group = &groups->items[at];
        if (group->count < MOST_NAMED_THREADS)
            group->ids[group->count] = json_get_integer(thread, "id", -1);
        group->count++;
        free(key);
    }
    json_decref(awaited);
    json_decref(group_of);
}

// Takes `title`.
static void add_section(struct sections *sections, char *title, const json_t *stacks,
                        struct section section) {
    section.title = shorten(escape_line(title), LONGEST_TITLE);
    section.native = json_object_get(stacks, "native");
    section.python = json_object_get(stacks, "python");
    VEC_PUSH(sections, section);
    free(title);
}

static void add_thread_section(struct sections *sections, const struct thread_group *group, bool hang) {
    char *title = NULL;
    for (size_t index = 0; index < group->count && index < MOST_NAMED_THREADS; index++)
        text_append(&title, "%s%s", index ? ", " : "", thread_name(group->ids[index]).text);
    if (group->count > MOST_NAMED_THREADS)
        text_append(&title, " and %zu more", group->count - MOST_NAMED_THREADS);
    const char *state = json_get_text(group->thread, "state", "");
    if (group->role == FAILED && !(hang && *state))
        text_append(&title, *state ? " failed here (%s)" : " failed here%s", state);
    else if (*state)
        text_append(&title, group->count > 1 ? ": each %s" : " %s", state);
    add_section(sections, title, group->thread,
                (struct section){.thread = group->ids[0], .explains = group->role != BYSTANDER});
}

static void add_memory_section(struct sections *sections, const json_t *finding, const char *event) {
    const json_t *stacks = json_object_get(json_object_get(finding, "memory"), event);
    if (!json_is_object(stacks))
        return;
    json_int_t thread = json_get_integer(stacks, "thread", -1);
    char *title = thread < 0 ? text_format("the block was %s here", event)
                             : text_format("%s %s the block here", thread_name(thread).text, event);
    add_section(sections, title, stacks,
                (struct section){.thread = thread, .explains = true, .memory = true});
}

void sections_make(const json_t *finding, enum report_detail detail, struct sections *sections) {
    *sections = (struct sections){0};
    struct thread_groups groups = {0};
    group_threads(finding, detail != REPORT_PLUMBING, &groups);
    for (enum role role = FAILED; role < BYSTANDER; role++)
        VEC_EACH (group, &groups) {
            if (group->role != role)
                continue;
            if (detail == REPORT_BRIEF && sections->count == BRIEF_THREAD_SECTIONS)
                sections->threads_left_out += group->count;
            else
                add_thread_section(sections, group, is_hang(finding));
        }
    add_memory_section(sections, finding, "freed");
    add_memory_section(sections, finding, "allocated");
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
