// The first run of an audit, which shows what the module is made of, and whether it can be audited at all.
#include "audit/audit_state.h"

#include "finding/runner.h"
#include "util/text.h"

#include <string.h>
#include <sys/stat.h>

enum { PROGRAM_FORMAT = 1, MOST_CRASHING_IMPORTS = 20, STEP_LIMIT = 5000000 };
#define SURVEY_SECONDS 300.0
#define CALL_SECONDS 2.0

void survey_make_target(const struct audit *audit, struct target *target, const char *module) {
    target_copy(target, audit->survey ? &audit->target : audit->options.target);
    free(target->path);
    free(target->function);
    words_free(&target->args);
    target->path = text_format("jostle.audit.%s", module);
    target->function = xstrdup("run");
    target->no_checkpoints = true;
    target->step_limit = 0;
    target->run_timeout = SURVEY_SECONDS;
}

// Returns whether the run ended in an import, which is then left out.
static bool leave_out_crashing_import(const struct driver *driver, const struct outcome *outcome,
                                      json_t *left_out) {
    char *name = text_format("%.200s", driver->channel->exchange.run.call);
    bool is_new =
        *name && !json_object_get(left_out, name) && json_object_size(left_out) < MOST_CRASHING_IMPORTS;
    if (is_new)
        json_object_set_new(left_out, name,
                            json_text(outcome->report.message ? outcome->report.message : "it exited"));
    free(name);
    return is_new;
}

static json_t *ask(struct audit *audit, struct driver *driver, struct error *error) {
    struct runner runner = {driver->target, driver, audit->symbols, 1};
    json_t *left_out = json_object(), *survey = NULL;
    for (bool goes_on = true; goes_on && !survey;) {
        struct outcome outcome;
        char *question = json_dumps(left_out, 0);
        runs_ask(driver, question);
        free(question);
        if (!runner_run(&runner, &(struct plan){0}, (struct request){0}, &outcome, error))
            break;
        char *answer = runs_answer(driver), *output = driver_output(driver);
        survey = json_loads(answer, 0, NULL);
        goes_on = leave_out_crashing_import(driver, &outcome, left_out);
        fail(error, "the modules of %s could not be listed: %s\n%.3000s", audit->options.module,
             outcome.report.message ? outcome.report.message : "the run exited", output);
        free(answer);
        free(output);
        outcome_free(&outcome);
    }
    json_decref(left_out);
    return survey;
}

static uint64_t hash_of_file(const char *path) {
    struct stat status = {0};
    stat(path, &status);
    return hash_pair(hash_pair(hash_text(path), (uint64_t)status.st_size),
                     hash_pair((uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec));
}

static void set_imports(struct audit *audit) {
    struct words imports = {0};
    char *list = NULL;
    words_from_json(&imports, json_object_get(audit->survey, "imports"));
    VEC_EACH (name, &imports)
        text_append(&list, "%s%s", list ? " " : "", *name);
    words_free(&audit->target.args);
    VEC_PUSH(&audit->target.args, text_format("%d", PROGRAM_FORMAT));
    VEC_PUSH(&audit->target.args, list ? list : xstrdup(""));
    words_free(&imports);
}

void survey_add_import(struct audit *audit, const char *name) {
    json_t *imports = json_object_get(audit->survey, "imports");
    for (size_t i = 0; i < json_array_size(imports); i++)
        if (text_equals(json_string_value(json_array_get(imports, i)), name))
            return;
    json_array_append_new(imports, json_text(name));
    set_imports(audit);
    audit->imports_changed = true;
}

static void keep_gil_off(struct audit *audit) {
    bool is_chosen = false;
    VEC_EACH (setting, &audit->target.env)
        is_chosen |= text_starts_with(*setting, "PYTHON_GIL=");
    if (!audit->abilities.free_threaded || is_chosen)
        return;
    words_add(&audit->target.env, "PYTHON_GIL=0");
    audit->summary.keeps_gil_off = true;
    if (audit->abilities.gil_is_on)
        audit->summary.gil_wanted_by =
            text_format("%.100s", audit->abilities.gil_enabled_by[0] ? audit->abilities.gil_enabled_by
                                                                     : audit->options.module);
}

static void add_to_focus(struct audit *audit, const char *name) {
    if (audit->target.focus.count < MAX_FOCUS)
        words_add(&audit->target.focus, name);
    else
        audit_note(audit, "%s was left out of the focus, which holds %d names. Audit it by itself.", name,
                   MAX_FOCUS);
}

static void take_survey(struct audit *audit, json_t *survey) {
    struct words focus = {0}, files = {0};
    survey_make_target(audit, &audit->target, "race");
    audit->survey = survey;
    audit->target.run_timeout =
        audit->options.target->run_timeout > 0 ? audit->options.target->run_timeout : CALL_SECONDS;
    audit->target.step_limit = STEP_LIMIT;
    set_imports(audit);
    keep_gil_off(audit);
    words_from_json(&focus, json_object_get(survey, "focus"));
    VEC_EACH (name, &focus)
        if (!words_hold(&audit->target.focus, *name))
            add_to_focus(audit, *name);
    words_from_json(&files, json_object_get(survey, "files"));
    audit->build = hash_pair(hash_of_file(audit->target.python), audit->target.sanitizer);
    VEC_EACH (file, &files)
        audit->build = hash_pair(audit->build, hash_of_file(*file));
    const char *name;
    json_t *why;
    json_object_foreach (json_object_get(survey, "left_out"), name, why)
        audit_note(audit, "%s was left out, since it does not import: %s", name, json_string_value(why));
    words_free(&focus);
    words_free(&files);
}

bool survey_module(struct audit *audit, struct error *error) {
    struct target target;
    struct driver driver = {0};
    survey_make_target(audit, &target, "survey");
    words_add(&target.args, audit->options.module);
    json_t *survey = driver_start(&driver, &target, 0, error) && driver_await_ready(&driver, error)
                         ? ask(audit, &driver, error)
                         : NULL;
    if (survey) {
        audit->abilities = driver.channel->abilities;
        take_survey(audit, survey);
    }
    driver_stop(&driver);
    target_free(&target);
    return survey && (json_array_size(json_object_get(survey, "native")) ||
                      fail(error,
                           "%s has no native code, so there is nothing to audit. If it wraps an extension of "
                           "another name, audit that; `jostle run` tests Python code",
                           audit->options.module));
}
