#include "cli/options.h"

#include "util/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

int usage_error(const char *format, ...) {
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.text, sizeof error.text, format, arguments);
    va_end(arguments);
    fputs("jostle: ", stderr);
    text_print_inert(stderr, error.text);
    fputc('\n', stderr);
    return EXIT_USAGE;
}

static void print_help(const struct usage *usage) {
    printf("usage: jostle %s\n\n%s\n\n", usage->synopsis, usage->about);
    for (const struct option *option = usage->options; option->name; option++) {
        char *left = text_format("%s %s", option->name, option->value_name ? option->value_name : "");
        printf("  %-22s %s\n", left, option->help);
        free(left);
    }
}

static bool store(const struct option *option, const char *value, struct error *error) {
    if (option->text)
        *option->text = value;
    if (option->list)
        VEC_PUSH(option->list, value);
    if (option->seconds && !text_parse_seconds(value, option->seconds))
        return fail(error, "%s takes a time above 0, such as 30, 1.5 or 10m, not '%s'", option->name, value);
    if (option->count) {
        char *end;
        errno = 0;
        *option->count = strtol(value, &end, 10);
        if (end == value || *end || errno || *option->count < 0)
            return fail(error, "%s takes a whole number, not '%s'", option->name, value);
    }
    return true;
}

static const struct option *find(const struct option *options, const char *word) {
    size_t length = strcspn(word, "=");
    for (; options->name; options++)
        if (strlen(options->name) == length && strncmp(options->name, word, length) == 0)
            return options;
    return NULL;
}

// Takes the option at argv[*at], and its value.
static const struct option *take(const struct usage *usage, int argc, char **argv, int *at,
                                 struct error *error) {
    const char *word = argv[*at], *attached = strchr(word, '=');
    const struct option *option = find(usage->options, word);
    bool taken = true;
    if (!option)
        taken = fail(error, "unknown option %s; see jostle %s --help", word, argv[0]);
    else if (option->flag && attached)
        taken = fail(error, "%s takes no value", option->name);
    else if (option->flag)
        *option->flag = true;
    else if (!attached && *at + 1 == argc)
        taken = fail(error, "%s needs a value: %s %s", word, word, option->value_name);
    else
        taken = store(option, attached ? attached + 1 : argv[++*at], error);
    return taken ? option : NULL;
}

bool options_parse(const struct usage *usage, int argc, char **argv, struct operands *operands, int *status) {
    *operands = (struct operands){.words = argv + 1};
    for (int at = 1; at < argc; at++) {
        char *word = argv[at];
        bool last = text_equals(word, "--");
        if (text_equals(word, "--help") || text_equals(word, "-h")) {
            print_help(usage);
            *status = EXIT_CLEAN;
            return false;
        }
        if (word[0] != '-' || !word[1]) {
            operands->words[operands->count++] = word;
        } else if (!last) {
            struct error error;
            const struct option *option = take(usage, argc, argv, &at, &error);
            if (!option) {
                *status = usage_error("%s", error.text);
                return false;
            }
            last = option->ends_options;
        }
        if (last) {
            operands->rest = argv + at + 1;
            operands->rest_count = argc - at - 1;
            break;
        }
    }
    return true;
}

bool jobs_check(long jobs, struct error *error) {
    enum { MOST_JOBS = 512 };
    return (jobs >= 1 && jobs <= MOST_JOBS) || fail(error, "--jobs takes a number from 1 to %d", MOST_JOBS);
}

bool shard_parse(const char *text, long *shard, long *shards, struct error *error) {
    char *slash, *end;
    *shard = strtol(text, &slash, 10) - 1;
    *shards = *slash == '/' ? strtol(slash + 1, &end, 10) : 0;
    return (*shard >= 0 && *shard < *shards && !*end) ||
           fail(error, "--shard takes I/N with I from 1 to N, such as 2/4, not '%s'", text);
}
