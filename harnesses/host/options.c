// The command line. libFuzzer ignores words that start with two dashes, and passes them to its own children.
#include "host.h"

#include "model/hosted.h"
#include "runtime/sched/processor.h"

#include <jostle/harness.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define SKIP "--skip="

static struct {
    int count;
    char **words;
    bool *used, skips;
} line;

void options_keep(int argc, char **argv) {
    line.count = argc;
    line.words = argv;
    line.used = reserve_pages((size_t)argc + 1);
    line.skips = jostle_option("skip") != NULL;
}

EXPORT const char *jostle_option(const char *name) {
    const char *value = NULL;
    for (int i = 1; i < line.count; i++) {
        const char *word = line.words[i];
        if (text_has_prefix(word, "--") && text_has_prefix(word + 2, name) &&
            word[2 + text_length(name)] == '=') {
            line.used[i] = true;
            value = word + 3 + text_length(name);
        }
    }
    return value;
}

void options_check_all_used(void) {
    for (int i = 1; i < line.count; i++)
        if (text_has_prefix(line.words[i], "--") && text_find(line.words[i], "=") && !line.used[i])
            jostle_give_up("this harness has no option %s; libFuzzer's flags take one dash", line.words[i]);
}

static _Noreturn void refuse_levers(const char *list) {
    char known[256] = "", *end = known;
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++, end += text_length(end))
        if (hosted_levers() & LEVER_BIT(lever))
            text_compose(end, sizeof known - (size_t)(end - known), "%s%s", end > known ? "," : "",
                         lever_name(lever));
    jostle_give_up("--faults takes all, or some of %s; not '%s'", known, list);
}

uint32_t options_levers(void) {
    const char *list = jostle_option("faults");
    if (!list || text_is(list, "all"))
        return hosted_levers() & (list ? ALL_LEVERS : levers_by_default());
    uint32_t levers = LEVER_BIT(LEVER_SCHEDULE);
    for (const char *at = list; *at; at += *at == ',') {
        char name[32] = "";
        for (size_t length = 0; *at && *at != ',' && length < sizeof name - 1; length++)
            name[length] = *at++;
        if (!(hosted_levers() & LEVER_BIT(lever_named(name))))
            refuse_levers(list);
        levers |= LEVER_BIT(lever_named(name));
    }
    return levers;
}

EXPORT void jostle_give_up(const char *format, ...) {
    char problem[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    if (host_is_driver())
        runtime_give_up(problem);
    say("jostle: %s", problem);
    for (;;)
        SYS(exit_group, 2);
}

bool options_skip(uint64_t input) {
    char word[40];
    if (!line.skips)
        return false;
    text_compose(word, sizeof word, SKIP "%#lx", input);
    for (int i = 1; i < line.count; i++)
        if (text_is(line.words[i], word))
            return true;
    return false;
}

// The word, with a limit lowered by what has been spent, or a seed changed.
static char *carried_over(char *word, char *space, size_t capacity) {
    const struct {
        const char *flag;
        long spent;
    } limits[] = {{"-runs=", (long)progress.runs},
                  {"-max_total_time=", (real_nanoseconds(CLOCK_MONOTONIC) - progress.began) / SECOND},
                  {"-seed=", -(long)(progress.input % 1000 + 1)}};
    for (size_t i = 0; i < LENGTH_OF(limits); i++) {
        long value =
            text_has_prefix(word, limits[i].flag) ? strtol(word + text_length(limits[i].flag), NULL, 10) : 0;
        if (value <= 0)
            continue;
        if (value <= limits[i].spent)
            SYS(exit_group, 0);
        text_compose(space, capacity, "%s%ld", limits[i].flag, value - limits[i].spent);
        return space;
    }
    return word;
}

void options_start_again(void) {
    enum { WORD_SIZE = 48 };
    char **words = reserve_pages(((size_t)line.count + 2) * sizeof *words);
    char *space = reserve_pages(((size_t)line.count + 1) * WORD_SIZE);
    say("jostle: going on in a new process after %ld runs", (long)progress.runs);
    for (int i = 0; i < line.count; i++, space += WORD_SIZE)
        words[i] = progress.has_mutated ? carried_over(line.words[i], space, WORD_SIZE) : line.words[i];
    if (!progress.has_mutated) // The input came from a file, and will come again.
        text_compose(words[line.count] = space, WORD_SIZE, SKIP "%#lx", progress.input);
    uint64_t no_signals = 0;
    SYS(setitimer, ITIMER_REAL, &(struct itimerval){0}, NULL);
    SYS(rt_sigprocmask, SIG_SETMASK, &no_signals, NULL, sizeof no_signals);
    host_restore_limits();
    processor_release();
    long status = SYS(execve, "/proc/self/exe", words, environ);
    jostle_give_up("cannot start %s again (error %ld)", words[0], -status);
}
