#include "triage/read/prose.h"

#include "triage/read/sieve.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

// In lines: a name counts only this near to a symptom, since a long log is full of names.
enum { NAME_REACH = 30, LONGEST_NAME = 120 };

struct phrase {
    const char *text;    // whole words, which may take an ending such as -s or -ing
    const char *meaning; // what the report shows
    enum kind kind;
    enum topic topic;
};

// The first symptom found gives the kind, so the exact ones come first.
static const struct phrase symptoms[] = {
    {"use after free", "use after free", KIND_HEAP_USE_AFTER_FREE},
    {"use-after-free", "use after free", KIND_HEAP_USE_AFTER_FREE},
    {"double free", "double free", KIND_DOUBLE_FREE},
    {"double-free", "double free", KIND_DOUBLE_FREE},
    {"freed twice", "double free", KIND_DOUBLE_FREE},
    {"stack overflow", "stack overflow", KIND_STACK_OVERFLOW},
    {"overflows the stack", "stack overflow", KIND_STACK_OVERFLOW},
    {"segmentation fault", "segmentation fault", KIND_SEGV},
    {"segment fault", "segmentation fault", KIND_SEGV},
    {"segfault", "segmentation fault", KIND_SEGV},
    {"seg fault", "segmentation fault", KIND_SEGV},
    {"seg-fault", "segmentation fault", KIND_SEGV},
    {"sigsegv", "segmentation fault", KIND_SEGV},
    {"segv", "segmentation fault", KIND_SEGV},
    {"access violation", "segmentation fault", KIND_SEGV},
    {"null pointer dereference", "segmentation fault", KIND_SEGV},
    {"invalid pointer", "invalid pointer", KIND_INVALID_FREE},
    {"invalid free", "invalid pointer", KIND_INVALID_FREE},
    {"buffer overflow", "buffer overflow", KIND_HEAP_BUFFER_OVERFLOW},
    {"heap corruption", "heap corruption", KIND_HEAP_CORRUPTION},
    {"memory corruption", "heap corruption", KIND_HEAP_CORRUPTION},
    {"sigbus", "bus error", KIND_BUS_ERROR},
    {"bus error", "bus error", KIND_BUS_ERROR},
    {"sigill", "illegal instruction", KIND_ILLEGAL_INSTRUCTION},
    {"sigabrt", "abort", KIND_ABORT},
    {"object already tracked", "fatal error", KIND_FATAL_ERROR},
    {"data race", "data race", KIND_DATA_RACE},
    {"deadlock", "deadlock", KIND_DEADLOCK},
    {"core dump", "core dump", KIND_UNKNOWN},
    {"dumps core", "core dump", KIND_UNKNOWN},
    // These are so common that they count only beside a function's name.
    {"hang", "hang", KIND_TIMEOUT},
    {"freeze", "hang", KIND_TIMEOUT},
    {"crash", "crash", KIND_UNKNOWN},
};
enum { WEAK_SYMPTOMS = 3 };

static const struct phrase topics[] = {
    {"thread", .topic = TOPIC_THREADS},         {"multithread", .topic = TOPIC_THREADS},
    {"concurrent", .topic = TOPIC_THREADS},     {"mutex", .topic = TOPIC_THREADS},
    {"race", .topic = TOPIC_THREADS},           {"gil", .topic = TOPIC_THREADS},
    {"random", .topic = TOPIC_CHANCE},          {"intermittent", .topic = TOPIC_CHANCE},
    {"flaky", .topic = TOPIC_CHANCE},           {"sometimes", .topic = TOPIC_CHANCE},
    {"occasional", .topic = TOPIC_CHANCE},      {"nondeterministic", .topic = TOPIC_CHANCE},
    {"under load", .topic = TOPIC_CHANCE},      {"garbage collect", .topic = TOPIC_COLLECTOR},
    {"gc.collect", .topic = TOPIC_COLLECTOR},   {"reference cycle", .topic = TOPIC_COLLECTOR},
    {"gc.garbage", .topic = TOPIC_FINALIZERS},  {"__del__", .topic = TOPIC_FINALIZERS},
    {"finalizer", .topic = TOPIC_FINALIZERS},   {"resurrect", .topic = TOPIC_FINALIZERS},
    {"weakref", .topic = TOPIC_FINALIZERS},     {"out of memory", .topic = TOPIC_MEMORY},
    {"memoryerror", .topic = TOPIC_MEMORY},     {"bad_alloc", .topic = TOPIC_MEMORY},
    {"low memory", .topic = TOPIC_MEMORY},      {"set_nomemory", .topic = TOPIC_MEMORY},
    {"signal handler", .topic = TOPIC_SIGNALS}, {"sigprof", .topic = TOPIC_SIGNALS},
    {"sigalrm", .topic = TOPIC_SIGNALS},        {"setitimer", .topic = TOPIC_SIGNALS},
    {"profiler", .topic = TOPIC_SIGNALS},       {"profiling", .topic = TOPIC_SIGNALS},
    {"to profile", .topic = TOPIC_SIGNALS},     {"recursion", .topic = TOPIC_DEPTH},
    {"deeply nested", .topic = TOPIC_DEPTH},    {"stack size", .topic = TOPIC_DEPTH},
    {"shutdown", .topic = TOPIC_EXIT},          {"at exit", .topic = TOPIC_EXIT},
    {"on exit", .topic = TOPIC_EXIT},           {"atexit", .topic = TOPIC_EXIT},
    {"daemon thread", .topic = TOPIC_EXIT},
};
_Static_assert(COUNT_OF(symptoms) <= 64 && COUNT_OF(topics) <= 64, "one bit a row");

// Whether one of the three words before `at`, in the same clause, is "no" or the like.
static bool is_denied(const char *line, const char *at) {
    for (int words = 0; words < 3 && at > line && at[-1] == ' '; words++) {
        const char *end = --at;
        while (at > line && (is_word(at[-1]) || at[-1] == '\''))
            at--;
        char word[12];
        snprintf(word, sizeof word, "%.*s", (int)(end - at), at);
        if (lower_name_in(word, words ? "no never *n't" : "no not never without zero 0 *n't"))
            return true;
    }
    return false;
}

static bool says(const char *line, const char *phrase) {
    for (const char *at = line; (at = strcasestr(at, phrase)); at++) {
        const char *end = at + strlen(phrase);
        char ending[8] = "";
        for (size_t i = 0; i + 1 < sizeof ending && is_word(end[i]); i++)
            ending[i] = end[i];
        bool in_name = at > line && (is_word(at[-1]) || at[-1] == '/' ||
                                     (at[-1] == '-' && at - line > 1 && at[-2] == '-'));
        if (!in_name && (!*ending || lower_name_in(ending, "s es d ed ing ly or ion")) &&
            !is_denied(line, at))
            return true;
    }
    return false;
}

static uint64_t phrases_in(const char *line, const struct sieve *sieve, const struct phrase *table,
                           size_t count) {
    uint64_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (sieve_may_hold(sieve, table[i].text) && says(line, table[i].text))
            found |= UINT64_C(1) << i;
    return found;
}

// Takes over the name. Of Class::f and ns::Class::f, the first one seen stays.
static void keep_name(struct prose *prose, char *name) {
    bool is_new = true;
    VEC_EACH (known, &prose->names)
        is_new &= !same_function(*known, name);
    prose->dropped_names += is_new && prose->names.count == MAX_PROSE_NAMES;
    if (is_new && prose->names.count < MAX_PROSE_NAMES)
        VEC_PUSH(&prose->names, name);
    else
        free(name);
}

static const char *skip_scoped_name(const char *at) {
    for (at = skip_word(at); (at[0] == ':' && at[1] == ':' && (is_word(at[2]) || at[2] == '~')) ||
                             (at[0] == '.' && (is_lower(at[1]) || is_upper(at[1]) || at[1] == '_'));)
        at = skip_word(at + (*at == '.' ? 1 : 2 + (at[2] == '~')));
    return at;
}

// People mark a function by its scope, its parentheses, backticks, or the word before it.
static bool looks_like_function(const char *line, const char *start, const char *end, bool fenced) {
    bool lower = false, compound = false, scoped = false, dotted = false;
    for (const char *at = start; at < end; at++) {
        lower |= is_lower(*at);
        compound |= *at == '_' || (at > start && is_upper(*at) && is_lower(at[-1]));
        scoped |= *at == ':';
        dotted |= *at == '.';
    }
    char before = start > line ? start[-1] : ' ';
    if (!lower || is_digit(*start) || end - start > LONGEST_NAME || strchr("/\\$-.@#=", before) ||
        *end == '/' || *end == '=')
        return false;
    if (scoped)
        return !dotted;
    if (fenced)
        return false;
    if (*end == '(')
        return compound || dotted || end[1] == ')';
    bool api = (text_starts_with(start, "Py") || text_starts_with(start, "_Py")) &&
               memchr(start + 1, '_', (size_t)(end - start - 1));
    static const char *const introductions[] = {"in ",    "inside ", "function ", "calling ",
                                                "calls ", "from ",   "call to "};
    bool introduced = false;
    for (size_t i = 0; i < COUNT_OF(introductions); i++) {
        size_t length = strlen(introductions[i]);
        introduced |= (size_t)(start - line) >= length && text_starts_with(start - length, introductions[i]);
    }
    bool snake = memchr(start, '_', (size_t)(end - start));
    return !dotted && (api || (compound && before == '`' && *end == '`') || (snake && introduced));
}

static void read_names(struct prose *prose, const char *line, size_t number) {
    for (const char *at = line; *at;) {
        const char *start = at;
        at = is_word(*start) ? skip_scoped_name(start) : start + 1;
        if (!is_word(*start) || !looks_like_function(line, start, at, prose->fenced))
            continue;
        char *name = text_between(start, at);
        if (name_in(name, "std::* free malloc abort print main x86_64")) {
            free(name);
        } else if (prose->last_symptom && number <= prose->last_symptom + NAME_REACH) {
            keep_name(prose, name);
        } else {
            size_t slot = prose->next_recent++ % MAX_PROSE_NAMES;
            free(prose->recent[slot].name);
            prose->recent[slot].name = name;
            prose->recent[slot].line = number;
        }
    }
}

static void flush_recent(struct prose *prose, size_t number) {
    for (size_t i = 0; i < MAX_PROSE_NAMES; i++) {
        size_t slot = (prose->next_recent + i) % MAX_PROSE_NAMES;
        if (prose->recent[slot].name && prose->recent[slot].line + NAME_REACH >= number)
            keep_name(prose, prose->recent[slot].name);
        else
            free(prose->recent[slot].name);
        prose->recent[slot].name = NULL;
    }
}

void prose_read(struct prose *prose, const char *line, size_t number, bool own_words) {
    if (name_in(line, "```* ~~~*") && !strstr(line + 3, "```") && strspn(line, "~") <= 4)
        prose->fenced = !prose->fenced;
    struct sieve sieve;
    sieve_fill(&sieve, line);
    uint64_t found = phrases_in(line, &sieve, symptoms, COUNT_OF(symptoms));
    if (found) {
        prose->symptoms |= found;
        prose->own_symptoms |= own_words ? found : 0;
        prose->first_symptom = prose->first_symptom ? prose->first_symptom : number;
        prose->last_symptom = number;
        flush_recent(prose, number);
    }
    if (own_words)
        prose->topics |= phrases_in(line, &sieve, topics, COUNT_OF(topics));
    if (own_words || found)
        read_names(prose, line, number);
}

static void list_symptoms(uint64_t found, struct phrases *list) {
    for (size_t i = 0; i < COUNT_OF(symptoms); i++)
        if (found >> i & 1 &&
            !(list->count && text_equals(list->items[list->count - 1], symptoms[i].meaning)))
            VEC_PUSH(list, symptoms[i].meaning);
}

void prose_finish(struct prose *prose, struct crash_reports *reports, size_t first) {
    size_t symptom = prose->symptoms ? (size_t)__builtin_ctzll(prose->symptoms) : COUNT_OF(symptoms);
    bool strong = symptom < COUNT_OF(symptoms) - WEAK_SYMPTOMS;
    if (reports->count == first && (strong || (prose->symptoms && prose->names.count)))
        VEC_PUSH(reports, (struct crash_report){.kind_id = symptoms[symptom].kind,
                                                .kind = xstrdup(kind_name(symptoms[symptom].kind)),
                                                .format = "prose",
                                                .line = prose->first_symptom,
                                                .copies = 1});
    for (size_t i = first; i < reports->count; i++) {
        struct crash_report *report = &reports->items[i];
        for (size_t row = 0; row < COUNT_OF(topics); row++)
            report->topics[topics[row].topic] |= prose->topics >> row & 1;
        // A trace without a headline takes its kind from the prose, but only one that a debugger could have
        // shown.
        for (size_t row = 0; row < COUNT_OF(symptoms) && report->kind_id == KIND_UNKNOWN; row++) {
            if (prose->own_symptoms >> row & 1 &&
                kind_in(symptoms[row].kind,
                        KINDS(KIND_SEGV, KIND_BUS_ERROR, KIND_STACK_OVERFLOW, KIND_DEADLOCK))) {
                crash_report_set_kind(report, symptoms[row].kind);
            }
        }
        if (report->native.count || report->python.count)
            continue;
        list_symptoms(prose->symptoms, &report->symptoms);
        reports->losses.of[LIMIT_PROSE_NAMES] += prose->dropped_names;
        VEC_EACH (name, &prose->names)
            VEC_PUSH(&report->mentioned, xstrdup(*name));
    }
    flush_recent(prose, SIZE_MAX);
    VEC_EACH (name, &prose->names)
        free(*name);
    VEC_FREE(&prose->names);
}
