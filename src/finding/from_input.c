#include "finding/from_input.h"

#include "finding/case.h"
#include "finding/confirm.h"
#include "util/files.h"
#include "util/text.h"

enum { SHRINK_RUNS = 1000, SHRINK_SECONDS = 20, LARGEST_INPUT = 64 << 20 };

// libFuzzer found the input in a process whose caches were full. A tape that needs them is run more than once
// in each process, which is slower.
static bool find_failure(struct runner *runner, struct plan *plan, char **signature, struct error *error) {
    static const int repeats[] = {1, 2, 10};
    struct words *arguments = &runner->target->args;
    bool works = true;
    for (size_t i = 0; works && !*signature && i < COUNT_OF(repeats); i++) {
        struct outcome outcome = {0};
        if (repeats[i] > 1)
            VEC_PUSH(arguments, text_format("--repeat=%d", repeats[i]));
        works = runner_run(runner, plan, (struct request){0}, &outcome, error);
        *signature = xstrdup(outcome.signature);
        outcome_free(&outcome);
        if (*signature) {
            plan_keep_used(plan, runner->driver->channel);
            continue;
        }
        driver_stop(runner->driver);
        if (repeats[i] > 1)
            free(arguments->items[--arguments->count]);
    }
    return works;
}

static bool keep_input(const char *folder, const char *bytes, size_t size, struct error *error) {
    char *path = text_format("%s/" CASE_INPUT, folder);
    bool written = file_write(path, bytes, size, error);
    free(path);
    return written;
}

bool case_from_input(const char *input, struct target *harness, const char *out, struct first_failure first,
                     struct finding **finding, struct error *error) {
    struct driver driver = {0};
    struct runner runner = {harness, &driver, symbols_create(), 1, MODE_PLAIN};
    struct plan plan = {0}, original = {0};
    size_t size;
    char *signature = NULL, *bytes = file_read(input, LARGEST_INPUT, &size, error);
    *finding = NULL;
    if (bytes)
        plan_decode(&original, (const uint8_t *)bytes, size);
    bool works = bytes && find_failure(&runner, &original, &signature, error);
    plan_copy(&plan, &original);
    if (signature)
        *finding = confirm(&runner, &plan, signature, (struct shrink_budget){SHRINK_RUNS, SHRINK_SECONDS},
                           CONFIRMING_REPLAYS);
    if (*finding) {
        (*finding)->first_run = first.run;
        (*finding)->first_seconds = first.seconds;
        (*finding)->strategy = xstrdup("libfuzzer");
        works = case_save(out, *finding, harness, &plan, &original, error) &&
                keep_input((*finding)->folder, bytes, size, error);
    }
    driver_stop(&driver);
    symbols_free(runner.symbols);
    plan_free(&plan);
    plan_free(&original);
    free(signature);
    free(bytes);
    return works;
}
