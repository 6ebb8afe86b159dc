#include "cli/fuzz_python.h"

#include "cli/commands.h"
#include "cli/harness.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>

static const char help[] =
    "usage: jostle fuzz HARNESS.py[:FUNCTION] [CORPUS] [OPTIONS]\n"
    "       jostle fuzz --module NAME --make EXPRESSION... [CORPUS] [OPTIONS]\n\n"
    "Searches what a harness draws from `import jostle`, along with schedules and faults. With --module it\n"
    "needs no harness: it calls the objects' methods from several threads with awkward arguments.\n\n"
    "  --module NAME          the module to import\n"
    "  --make EXPRESSION      makes an object; may be repeated, and may use the earlier obj1, obj2...\n"
    "  --skip NAME            never call this method; may be repeated\n"
    "  --engine NAME          jostle (the default), or libfuzzer: see jostle fuzz --help\n\n"
    "Every option of `jostle run` works, and so do libFuzzer's -runs, -seed, -max_total_time, -timeout,\n"
    "-rss_limit_mb, -jobs, -fork, -artifact_prefix and -ignore_crashes.\n";

static const struct {
    const char *flag, *option; // A flag with no option changes nothing here.
    const char *unset;         // the value that asks libFuzzer for its default
    bool is_switch;
} flags[] = {
    {"-runs=", "--runs", "-1"},
    {"-seed=", "--seed", "0"},
    {"-max_total_time=", "--time", "0"},
    {"-timeout=", "--run-timeout", "0"},
    {"-rss_limit_mb=", "--memory-limit", "0"},
    {"-jobs=", "--jobs", "0"},
    {"-workers=", "--jobs", "0"},
    {"-fork=", "--jobs", "0"},
    {"-artifact_prefix=", "--out", ""},
    {"-ignore_crashes=", "--keep-going", "0", true},
    {"-max_len="},
    {"-len_control="},
    {"-verbosity="},
    {"-print_final_stats="},
    {"-close_fd_mask="},
    {"-use_value_profile="},
};

struct translation {
    struct words run;     // the arguments of `jostle run`
    struct words generic; // those of the generic harness, after the module
    const char *module;
    bool has_make, has_focus, has_harness;
};

static bool is_option(const char *word, const char *name) {
    return text_starts_with(word, name) && (!word[strlen(name)] || word[strlen(name)] == '=');
}

static bool translate_flag(struct words *run, const char *word, struct error *error) {
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (!text_starts_with(word, flags[i].flag))
            continue;
        const char *value = word + strlen(flags[i].flag);
        if (flags[i].option && !text_equals(value, flags[i].unset))
            VEC_PUSH(run, flags[i].is_switch ? xstrdup(flags[i].option)
                                             : text_format("%s=%s", flags[i].option, value));
        return true;
    }
    return fail(error, "a Python harness does not take libFuzzer's %s; see jostle fuzz HARNESS.py --help",
                word);
}

static bool take_own_option(struct translation *to, int argc, char **argv, int *at, struct error *error) {
    const char *word = argv[*at], *attached = strchr(word, '=');
    if (!attached && *at + 1 == argc)
        return fail(error, "%s needs a value", word);
    const char *value = attached ? attached + 1 : argv[++*at];
    to->has_make |= is_option(word, "--make");
    if (!is_option(word, "--module"))
        VEC_PUSH(&to->generic, text_format("%s=%s", is_option(word, "--make") ? "make" : "skip", value));
    else if (to->module || !*value)
        return fail(error, "--module takes one name, such as collections");
    else
        to->module = value;
    return true;
}

// Whether the word may be the value of the option before it.
static bool follows_option(const char *previous) {
    static const char *const switches[] = {"--json",  "--keep-going",    "--until-idle", "--no-shrink",
                                           "--leaks", "--serial-orders", "--data-races"};
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (text_equals(previous, switches[i]))
            return false;
    return text_starts_with(previous, "--") && !strchr(previous, '=');
}

static bool translate(struct translation *to, int argc, char **argv, struct error *error) {
    bool is_for_target = false, works = true;
    for (int at = 1; works && at < argc; at++) {
        const char *word = argv[at];
        is_for_target |= text_equals(word, "--");
        if (is_for_target || follows_option(argv[at - 1])) {
            words_add(&to->run, word);
        } else if (is_option(word, "--module") || is_option(word, "--make") || is_option(word, "--skip")) {
            works = take_own_option(to, argc, argv, &at, error);
        } else if (word[0] == '-' && word[1] != '-' && strchr(word, '=')) {
            works = translate_flag(&to->run, word, error);
        } else if (word[0] != '-' && !harness_is_python(word)) {
            works = folder_exists(word) || fail(error, "the corpus %s is not a folder; make it first", word);
            VEC_PUSH(&to->run, text_format("--corpus=%s", word));
        } else {
            to->has_focus |= is_option(word, "--focus");
            to->has_harness |= word[0] != '-';
            words_add(&to->run, word);
        }
    }
    if (works && to->module && (to->has_harness || is_for_target))
        return fail(error, "--module takes the place of a harness and its arguments; give one or the other");
    if (works && to->module && !to->has_make)
        return fail(error, "say how to make an object, as in: --module collections --make 'deque([1, 2])'");
    return works && (to->module || !to->generic.count || fail(error, "--make and --skip need --module NAME"));
}

static int run_translated(struct translation *translation) {
    struct words *run = &translation->run;
    if (translation->module) {
        if (!translation->has_focus)
            VEC_PUSH(run, text_format("--focus=%.*s", (int)strcspn(translation->module, "."),
                                      translation->module));
        words_add(run, "-m");
        words_add(run, "jostle.generic.entry:run");
        words_add(run, translation->module);
        VEC_EACH (word, &translation->generic)
            words_add(run, *word);
    }
    VEC(char *) argv = {0}; // The parser reorders it.
    VEC_PUSH(&argv, "run");
    // Generated calls often wait for ever. The user's own limit comes later, and wins.
    if (translation->module)
        VEC_PUSH(&argv, "--run-timeout=3");
    VEC_EACH (word, run)
        VEC_PUSH(&argv, *word);
    int status = command_run((int)argv.count, argv.items);
    VEC_FREE(&argv);
    return status;
}

int fuzz_python(int argc, char **argv) {
    for (int at = 1; at < argc && !text_equals(argv[at], "--"); at++)
        if (text_equals(argv[at], "--help") || text_equals(argv[at], "-h")) {
            fputs(help, stdout);
            return EXIT_CLEAN;
        }
    struct translation translation = {0};
    struct error error;
    int status = translate(&translation, argc, argv, &error) ? run_translated(&translation)
                                                             : usage_error("%s", error.text);
    words_free(&translation.run);
    words_free(&translation.generic);
    return status;
}
