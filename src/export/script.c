// Writes the script: a header for the reader, the case's settings, then the parts of python/export that it
// needs.
#include "export/export.h"
#include "export/literals.h"
#include "export/recipe.h"
#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

#define DECLARE_PART(id, file) extern const char export_part_##file[];
SCRIPT_PARTS(DECLARE_PART)
#define PART_SOURCE(id, file) export_part_##file,
static const char *const part_sources[PART_COUNT] = {SCRIPT_PARTS(PART_SOURCE)};

// In a part, the imports come before this line, and the code after it.
static const char CODE_MARK[] = "# An exported script takes what follows.\n";

static void append_frame(char **text, const struct stack *stack) {
    const struct frame *frame = stack->items;
    if (stack->count && frame->function)
        text_append(text, " in %s", frame->function);
    if (stack->count && frame->function && frame->file && frame->line)
        text_append(text, " (%s:%d)", path_name(frame->file), frame->line);
}

static void put_header(FILE *out, const struct saved_case *saved, const struct recipe *recipe,
                       const struct measurement *measured) {
    const struct finding *finding = saved->finding;
    // Python takes an encoding from a comment in the first two lines, so nothing from the case is there.
    fputs("#!/usr/bin/env python3\n# Written by Jostle " JOSTLE_VERSION
          ". It needs only Linux, Python and the code under test.\n#\n",
          out);
    put_comment(out, text_format("Shows: %s", finding->signature));
    put_comment(out, measured
                         ? measurement_text(measured)
                         : xstrdup("Not measured: `jostle export` runs it, and says how often it fails."));
    if (measured && measured->versions)
        put_comment(out, text_format("Versions: %s", measured->versions));
    char *variables = NULL, *missing = levers_text(recipe->missing_levers);
    VEC_EACH (setting, &recipe->environment)
        text_append(&variables, "%s %s", variables ? "" : "Variables, set unless you have:", *setting);
    put_comment(out, variables);
    if (recipe->missing_levers)
        put_comment(out,
                    text_format("The case also needs faults that this script cannot inject: %s.", missing));
    free(missing);
    if (saved->target.sanitizer != SANITIZER_NONE)
        put_comment(out, text_format("It was found in a build with -fsanitize=%s.",
                                     sanitizer_name(saved->target.sanitizer)));
    put_comment(
        out,
        xstrdup(
            "Exit status: 1 at the first failure, 0 after 45 s without one, 2 if the workload cannot run."));
    if (finding->story.count)
        fputs("#\n# How it failed under Jostle:\n", out);
    VEC_EACH (step, &finding->story) {
        char *text = text_format("  T%ld", step->at.thread);
        append_frame(&text, &step->at.native);
        append_frame(&text, &step->at.python);
        text_append(&text, ": %s", step->text ? step->text : "");
        put_comment(out, text);
    }
}

static int by_text(const void *first, const void *second) {
    return strcmp(*(char *const *)first, *(char *const *)second);
}

static void put_imports(FILE *out, const struct recipe *recipe) {
    struct words imports = {0};
    for (enum part part = 0; part < PART_COUNT; part++) {
        const char *at = part_sources[part], *end = strstr(at, CODE_MARK);
        while (recipe->has[part] && (at = text_after(at, "\nimport ")) && at < end) {
            char *line = text_format("import %.*s", (int)strcspn(at, " \n"), at);
            if (!words_hold(&imports, line))
                words_add(&imports, line);
            free(line);
        }
    }
    if (imports.count)
        qsort((void *)imports.items, imports.count, sizeof *imports.items, by_text);
    fputc('\n', out);
    VEC_EACH (line, &imports)
        fprintf(out, "%s\n", *line);
    fputs("from typing import Any, Callable\n\n", out);
    words_free(&imports);
}

static void put_text_setting(FILE *out, const char *name, const char *text) {
    fprintf(out, "%s = ", name);
    put_string(out, text);
    fputc('\n', out);
}

static void put_flag_setting(FILE *out, const char *name, bool value) {
    fprintf(out, "%s = %s\n", name, value ? "True" : "False");
}

static void put_source_setting(FILE *out, const char *name, const char *source) {
    fprintf(out, "%s = ", name);
    put_long_string(out, source);
    fputs("\n\n", out);
}

static void put_arguments(FILE *out, const struct words *arguments) {
    fputs("ARGUMENTS = [", out);
    VEC_EACH (word, arguments) {
        fputs(word == arguments->items ? "" : ", ", out);
        put_string(out, *word);
    }
    fputs("]\n", out);
}

static void put_target(FILE *out, const struct target *target, const struct recipe *recipe) {
    if (recipe->workload)
        put_source_setting(out, "WORKLOAD", recipe->workload);
    put_text_setting(out, "PATH", recipe->path);
    put_text_setting(out, "FUNCTION", recipe->function);
    if (recipe->has[PART_LOAD_TEST])
        fprintf(out, "TEST_THREADS = %ld\n", recipe->test_threads);
    else
        put_arguments(out, &target->args);
    put_text_setting(out, "FOLDER", target->folder);
    fputs("ENVIRONMENT = {\n", out);
    VEC_EACH (setting, &recipe->environment) {
        char *name = text_format("%.*s", (int)strcspn(*setting, "="), *setting);
        fputs("    ", out);
        put_string(out, name);
        fputs(": ", out);
        put_string(out, *setting + strlen(name) + 1);
        fputs(",\n", out);
        free(name);
    }
    fputs("}\n", out);
}

// python/export/settings.py declares the same names.
static void put_settings(FILE *out, const struct saved_case *saved, const struct recipe *recipe) {
    const bool *has = recipe->has;
    fputs("WINDOW_LINES = [", out);
    VEC_EACH (line, &recipe->window_lines)
        fprintf(out, "%s%d", line == recipe->window_lines.items ? "" : ", ", *line);
    fputs("]  # where in the workload the timing matters\n", out);
    put_text_setting(out, "FAILURE", recipe->failure);
    put_text_setting(out, "FAILS_IN", recipe->fails_in);
    put_text_setting(out, "EXCEPTION", recipe->exception);
    put_flag_setting(out, "ONE_ROUND_A_PROCESS",
                     has[PART_ALLOCATIONS] || has[PART_SHUTDOWN] || has[PART_LOAD_PROGRAM]);
    put_flag_setting(out, "FINALIZES", has[PART_SHUTDOWN]);
    if (has[PART_ALLOCATIONS]) {
        fprintf(out, "ALLOCATIONS = %ld  # the most that pass before one fails\n", recipe->allocations);
        put_flag_setting(out, "KEEPS_FAILING", recipe->keeps_failing);
    }
    if (has[PART_SANITIZER])
        put_text_setting(out, "SANITIZER", saved->target.sanitizer == SANITIZER_THREAD ? "tsan" : "asan");
    if (has[PART_SIGNALS])
        fprintf(out, "SIGNAL = %d\n", recipe->signal);
    if (has[PART_SMALL_STACK])
        fprintf(out, "STACK_SIZE = %zu * 1024\n", recipe->stack_size >> 10);
    if (has[PART_DRAWS]) {
        fputs("DRAWN = bytes.fromhex(\"", out);
        VEC_EACH (byte, &saved->plan.data)
            fprintf(out, "%02x", *byte);
        fputs("\")\n", out);
        put_source_setting(out, "PACKAGE_SOURCE", recipe->package);
    }
}

// Without the comments that only Jostle's own linters read.
static void put_code(FILE *out, const char *source) {
    fputs("\n\n", out);
    const char *at = text_after(source, CODE_MARK);
    for (at += strspn(at, "\n"); *at; at += strcspn(at, "\n") + 1) {
        size_t length = strcspn(at, "\n");
        const char *hint = memmem(at, length, "  # type: ", strlen("  # type: "));
        hint = hint ? hint : memmem(at, length, "  # noqa", strlen("  # noqa"));
        fprintf(out, "%.*s\n", (int)(hint ? (size_t)(hint - at) : length), at);
    }
}

char *export_script(const struct saved_case *saved, const struct measurement *measured, struct error *error) {
    struct recipe recipe;
    char *script = NULL;
    size_t size;
    FILE *out = recipe_make(&recipe, saved, error) ? open_memstream(&script, &size) : NULL;
    if (out) {
        put_header(out, saved, &recipe, measured);
        put_imports(out, &recipe);
        put_target(out, &saved->target, &recipe);
        put_settings(out, saved, &recipe);
        for (enum part part = 0; part < PART_COUNT; part++)
            if (recipe.has[part])
                put_code(out, part_sources[part]);
        fclose(out);
    }
    recipe_free(&recipe);
    return script;
}
