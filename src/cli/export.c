#include "export/export.h"
#include "cli/commands.h"
#include "cli/reopen.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

struct export_options {
    const char *output;
    long tries;
    double seconds;
    bool json;
};

// A report shows the copy.
static void keep_in_case(const struct saved_case *saved, const char *name, const char *text) {
    char *path = text_format("%s/%s", saved->finding->folder, name);
    struct error error;
    if (!text)
        unlink(path);
    else if (!file_write(path, text, strlen(text), &error))
        usage_error("%s, so reports will not show the measured script", error.text);
    free(path);
}

static bool write_script(const struct saved_case *saved, const struct measurement *measured, const char *path,
                         struct error *error) {
    char *script = export_script(saved, measured, error);
    bool is_written = script && file_write(path, script, strlen(script), error);
    if (is_written && measured)
        keep_in_case(saved, CASE_EXPORT, script);
    free(script);
    return is_written;
}

// Returns the file's path, or NULL if the script needs no such help or there is none to give.
static char *write_gdb_commands(const struct saved_case *saved, const char *script,
                                struct measurement *measured) {
    bool is_needed = measured->tried && !measured->failed;
    char *path =
        text_format("%.*s.gdb", (int)strlen(script) - (text_ends_with(script, ".py") ? 3 : 0), script);
    char *commands = is_needed ? export_gdb_commands(saved, path_name(script), path_name(path)) : NULL;
    struct error error;
    keep_in_case(saved, CASE_EXPORT_GDB, commands);
    if (commands && file_write(path, commands, strlen(commands), &error)) {
        export_measure_gdb(&saved->target, script, path, measured);
    } else {
        if (commands)
            usage_error("%s", error.text);
        free(path);
        path = NULL;
    }
    free(commands);
    return path;
}

static void say(FILE *out, const char *label, const char *text) {
    fprintf(out, "%-8s", label);
    text_print_inert(out, text);
    fputc('\n', out);
}

static void print_result(const struct export_options *options, const struct measurement *measured,
                         const char *gdb) {
    FILE *out = options->json ? stderr : stdout;
    char *result = options->tries ? measurement_text(measured) : xstrdup("Not measured.");
    say(out, "wrote", options->output);
    if (gdb)
        say(out, "", gdb);
    if (measured->versions)
        say(out, "on", measured->versions);
    say(out, "result", result);
    if (measured->problem)
        say(out, "output", measured->problem);
    free(result);
    json_t *json = json_pack(
        "{so so s{sI sI} so so so}", "script", json_text(options->output), "versions",
        json_text(measured->versions), "tries", "failed", (json_int_t)measured->failed, "tried",
        (json_int_t)measured->tried, "median_seconds",
        measured->failed ? json_real(measured->median_seconds) : json_null(), "gdb_script", json_text(gdb),
        "gdb_failed", measured->under_gdb ? json_boolean(measured->under_gdb == GDB_FAILED) : json_null());
    if (options->json)
        json_print(json);
    json_decref(json);
}

// These decide what is tested. The tries inherit them, so the script must name them.
static void note_inherited_variables(struct target *target) {
    static const char *const names[] = {"PYTHONPATH", "PYTHON_GIL", "PYTHON_JIT", "PYTHONHASHSEED"};
    struct words settings = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (getenv(names[i]))
            VEC_PUSH(&settings, text_format("%s=%s", names[i], getenv(names[i])));
    words_extend(&settings, &target->env);
    words_free(&target->env);
    target->env = settings;
}

static int export_case(struct saved_case *saved, const struct export_options *options) {
    note_inherited_variables(&saved->target);
    char *script = path_absolute(options->output), *gdb = NULL;
    struct measurement measured = {0};
    struct error error;
    bool is_written = write_script(saved, NULL, script, &error);
    if (is_written && options->tries) {
        fprintf(stderr, "tries   the script, for up to %g s\n", options->seconds);
        export_measure(&saved->target, script, options->tries, options->seconds, &measured);
        gdb = write_gdb_commands(saved, script, &measured);
        is_written = write_script(saved, &measured, script, &error);
    }
    if (is_written)
        print_result(options, &measured, gdb);
    int status = !is_written                            ? usage_error("%s", error.text)
                 : measured.problem && !measured.failed ? EXIT_USAGE
                                                        : EXIT_CLEAN;
    measurement_free(&measured);
    free(script);
    free(gdb);
    return status;
}

static bool is_same_file(const char *path, const char *other) {
    char *first = realpath(path, NULL), *second = realpath(other, NULL);
    bool is_same = text_equals(first, second);
    free(first);
    free(second);
    return is_same;
}

int command_export(int argc, char **argv) {
    struct overrides overrides = {0};
    struct export_options options = {.tries = 5, .seconds = 45};
    const struct option table[] = {
        {"-o", "FILE.py", "where to write the script", .text = &options.output},
        {"--tries", "N", "the most runs that measure it; 0 runs nothing (default: 5)",
         .count = &options.tries},
        {"--time", "SECONDS", "the longest that one try may take (default: 45)", .seconds = &options.seconds},
        {"--json", NULL, "print one JSON object, and all else to stderr", .flag = &options.json},
        OVERRIDE_OPTIONS(overrides),
        {0},
    };
    const struct usage usage = {"export CASE -o FILE.py [OPTIONS]",
                                "Writes one script that shows the case's bug without Jostle, and runs it to "
                                "measure how often it fails.",
                                table};
    struct operands operands;
    struct reopened reopened;
    struct error error;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (!reopen(&reopened, &operands, &overrides, &error))
        status = usage_error("%s", error.text);
    else if (!options.output)
        status = usage_error("export needs -o FILE.py, the script to write");
    else if (is_same_file(options.output, reopened.saved.target.path))
        status = usage_error("-o names the case's own workload; choose another file");
    else
        status = export_case(&reopened.saved, &options);
    reopened_free(&reopened);
    return status;
}
