#include "nightly/job.h"

#include "audit/audit.h"
#include "util/child.h"
#include "util/files.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const char *variable(const struct job *job, const char *name) {
    return text_equals(name, "JOSTLE_TARGET")      ? setting_text(job->settings, KEY_NAME)
           : text_equals(name, "JOSTLE_SANITIZER") ? sanitizer_name(job->sanitizer)
                                                   : getenv(name);
}

// Replaces each ${NAME}, and $$ by $. The caller frees the result, which is NULL on failure.
static char *expand(const struct job *job, const char *text, struct error *error) {
    char *result = xstrdup("");
    while (*text) {
        if (!text_starts_with(text, "${")) {
            text_append(&result, "%c", *text);
            text += text_starts_with(text, "$$") ? 2 : 1;
            continue;
        }
        size_t length = strcspn(text, "}");
        char *name = text_format("%.*s", (int)length - 2, text + 2);
        const char *value = text[length] ? variable(job, name) : NULL;
        if (!value)
            fail(error, text[length] ? "the variable %s is not set" : "${%s has no closing brace", name);
        free(name);
        if (!value) {
            free(result);
            return NULL;
        }
        text_append(&result, "%s", value);
        text += length + 1;
    }
    return result;
}

bool job_check_variables(const struct config *config, const struct job *job, struct error *error) {
    static const enum key expanded[] = {KEY_RUN,   KEY_MODULE, KEY_PROGRAM, KEY_HARNESS, KEY_ARGS,
                                        KEY_SEEDS, KEY_PYTHON, KEY_FOCUS,   KEY_ENV,     KEY_TESTS};
    for (size_t i = 0; i < COUNT_OF(expanded); i++)
        VEC_EACH (word, &job->settings->of[expanded[i]].words) {
            char *result = expand(job, *word, error);
            if (!result)
                return config_blame(config, job->settings, expanded[i], error);
            free(result);
        }
    return true;
}

// The caller frees it. NULL if the key was not given.
static char *text_of(const struct job *job, enum key key) {
    struct error checked_before;
    const char *text = setting_text(job->settings, key);
    return text ? expand(job, text, &checked_before) : NULL;
}

static void add_words(struct words *words, const struct job *job, enum key key) {
    struct error checked_before;
    VEC_EACH (word, &job->settings->of[key].words)
        VEC_PUSH(words, expand(job, *word, &checked_before));
}

char *job_seeds(const struct config *config, const struct job *job) {
    char *given = text_of(job, KEY_SEEDS);
    if (!given || given[0] == '/')
        return given;
    char *path = text_format("%s/%s", config->folder, given);
    free(given);
    return path;
}

void job_tests(const struct config *config, const struct job *job, struct words *paths) {
    struct words given = {0};
    add_words(&given, job, KEY_TESTS);
    VEC_EACH (path, &given)
        VEC_PUSH(paths, **path == '/' ? xstrdup(*path) : text_format("%s/%s", config->folder, *path));
    words_free(&given);
}

bool job_build(const struct config *config, const struct job *job, struct error *error) {
    const char *command = setting_text(job->settings, KEY_BUILD);
    if (!command)
        return true;
    char *python = text_of(job, KEY_PYTHON), *own = path_of_program("jostle"),
         *programs = path_installed("bin");
    struct words env = {0};
    VEC_PUSH(&env, text_format("JOSTLE_TARGET=%s", variable(job, "JOSTLE_TARGET")));
    VEC_PUSH(&env, text_format("JOSTLE_SANITIZER=%s", variable(job, "JOSTLE_SANITIZER")));
    VEC_PUSH(&env, text_format("JOSTLE_PYTHON=%s", python ? python : "python3"));
    if (!own) // so that the command can ask `jostle flags`
        VEC_PUSH(&env,
                 text_format("PATH=%s:%s", programs, getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin"));
    char *argv[] = {"/bin/sh", "-ec", (char *)command, NULL};
    int status = child_run(&(struct child){argv, env.items, env.count, config->folder, .out = STDERR_FILENO,
                                           .orphan_signal = SIGTERM},
                           error);
    words_free(&env);
    free(python);
    free(own);
    free(programs);
    if (status > 0)
        fail(error, "the command ended with status %d; its output is in the log", status);
    return status == 0 || config_blame(config, job->settings, KEY_BUILD, error);
}

static enum key name_target(const struct job *job, struct target *target) {
    const struct setting *of = job->settings->of;
    enum key key = KEY_RUN;
    while (!of[key].line)
        key++;
    char *operand = text_of(job, key);
    if (key == KEY_RUN) {
        target_set_file(target, operand);
        free(operand);
    } else {
        target->form = key == KEY_MODULE || key == KEY_AUDIT ? FORM_MODULE : FORM_PROGRAM;
        target->path = operand;
    }
    free(target->label);
    target->label = xstrdup(job->name);
    return key;
}

static bool make_target(const struct config *config, const struct job *job, long processes,
                        struct target *target, struct error *error) {
    const struct setting *of = job->settings->of;
    enum key key = name_target(job, target);
    add_words(&target->args, job, KEY_ARGS);
    add_words(&target->focus, job, KEY_FOCUS);
    add_words(&target->env, job, KEY_ENV);
    target->python = target->form == FORM_PROGRAM ? NULL : text_of(job, KEY_PYTHON);
    target->sanitizer = job->sanitizer;
    target->leaks = of[KEY_LEAKS].number > 0;
    target->run_timeout = of[KEY_RUN_TIMEOUT].number;
    target->memory_limit =
        of[KEY_MEMORY_LIMIT].line ? (long)of[KEY_MEMORY_LIMIT].number : target_default_memory(processes);
    target->levers = of[KEY_FAULTS].line ? LEVER_BIT(LEVER_SCHEDULE)
                     : key == KEY_AUDIT  ? audit_default_levers()
                                         : levers_by_default();
    VEC_EACH (name, &of[KEY_FAULTS].words)
        levers_parse(*name, target, error);

    char *python = target->python ? path_of_program(target->python) : NULL, *seeds = job_seeds(config, job);
    bool lacks_python = target->python && !python, lacks_seeds = seeds && !folder_exists(seeds);
    if (lacks_python)
        fail(error, "%s is not a program that can be run", target->python);
    else if (lacks_seeds)
        fail(error, "%s is not a folder", seeds);
    free(python);
    free(seeds);
    if (lacks_python || lacks_seeds)
        return config_blame(config, job->settings, lacks_python ? KEY_PYTHON : KEY_SEEDS, error);
    if (target->leaks && target->form != FORM_FUNCTION) {
        fail(error, "it calls the target many times, so it needs `run: FILE.py:FUNCTION`");
        return config_blame(config, job->settings, KEY_LEAKS, error);
    }
    return target_check(target, error) || config_blame(config, job->settings, key, error);
}

bool job_target(const struct config *config, const struct job *job, long processes, struct target *target,
                struct error *error) {
    *target = (struct target){0};
    // A target's paths and working folder are taken from the current folder, which must be the config's.
    int home = open(".", O_PATH | O_CLOEXEC);
    bool is_made = home >= 0 && chdir(config->folder) == 0
                       ? make_target(config, job, processes, target, error)
                       : fail(error, "cannot enter %s: %s", config->folder, strerror(errno));
    if (home >= 0 && fchdir(home) != 0)
        is_made = fail(error, "cannot return to the working folder: %s", strerror(errno));
    if (home >= 0)
        close(home);
    return is_made;
}
