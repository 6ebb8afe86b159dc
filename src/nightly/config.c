// What a config means: inheritance, the rules between keys, and the jobs that follow.
#include "nightly/config.h"

#include "audit/audit.h"
#include "nightly/config_syntax.h"
#include "util/files.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 100 };

const char *setting_text(const struct settings_block *block, enum key key) {
    return block->of[key].words.count ? block->of[key].words.items[0] : NULL;
}

bool config_blame(const struct config *config, const struct settings_block *block, enum key key,
                  struct error *error) {
    return fail(error, "%s:%zu: %s: %s", config->path,
                block->of[key].line ? block->of[key].line : block->line, key_name(key), error->text);
}

static bool refuse(const struct config *config, const struct settings_block *block, enum key key,
                   const char *problem, struct error *error) {
    fail(error, "%s", problem);
    return config_blame(config, block, key, error);
}

static void inherit(struct settings_block *target, const struct settings_block *top) {
    for (enum key key = 0; key < KEY_COUNT; key++) {
        struct setting *own = &target->of[key];
        if (!key_is_inherited(key) || (own->line && key != KEY_ENV))
            continue;
        struct setting joined = {own->line ? own->line : top->of[key].line, .number = top->of[key].number};
        VEC_EACH (word, &top->of[key].words)
            words_add(&joined.words, *word);
        VEC_EACH (word, &own->words) // Later variables win.
            words_add(&joined.words, *word);
        words_free(&own->words);
        *own = joined;
    }
}

static bool is_plain_name(const char *name) {
    for (const char *at = name; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_' && (*at != '-' || at == name))
            return false;
    return strlen(name) <= LONGEST_NAME;
}

static bool check_target(const struct config *config, const struct settings_block *target,
                         struct error *error) {
    const char *name = setting_text(target, KEY_NAME);
    if (!name)
        return refuse(config, target, KEY_NAME, "every target needs one", error);
    if (!is_plain_name(name))
        return refuse(config, target, KEY_NAME,
                      "it names a folder, so use up to 100 letters, digits, - and _", error);
    for (const struct settings_block *other = config->targets.items; other < target; other++)
        if (text_equals(setting_text(other, KEY_NAME), name)) {
            fail(error, "the target on line %zu is also called %s", other->line, name);
            return config_blame(config, target, KEY_NAME, error);
        }
    size_t forms = 0;
    for (enum key key = KEY_RUN; key <= KEY_HARNESS; key++)
        if (target->of[key].line && forms++)
            return refuse(config, target, key,
                          "a target takes only one of run, module, program, audit and harness", error);
    if (!forms)
        return refuse(config, target, KEY_RUN,
                      "a target needs `run: FILE.py[:FUNCTION]`, `module: NAME`, `program: PATH`, `audit: "
                      "MODULE` or `harness: PATH`",
                      error);
    for (enum key key = KEY_TESTS; key <= KEY_NO_CHANGED; key++)
        if (target->of[key].line && !target->of[KEY_AUDIT].line)
            return refuse(config, target, key, "it is only for a target with `audit: MODULE`", error);
    if (target->of[KEY_AUDIT].line && !audit_check_name(setting_text(target, KEY_AUDIT), error))
        return config_blame(config, target, KEY_AUDIT, error);
    if (target->of[KEY_FOCUS].words.count > MAX_FOCUS) {
        fail(error, "takes at most %d names", MAX_FOCUS);
        return config_blame(config, target, KEY_FOCUS, error);
    }
    VEC_EACH (lever, &target->of[KEY_FAULTS].words)
        if (!levers_parse(*lever, &(struct target){0}, error))
            return config_blame(config, target, KEY_FAULTS, error);
    return true;
}

static bool add_jobs(struct config *config, const struct settings_block *target, struct error *error) {
    const struct words *names = &target->of[KEY_SANITIZERS].words;
    bool is_wanted[SANITIZER_COUNT] = {[SANITIZER_NONE] = !names->count};
    enum sanitizer sanitizer;
    VEC_EACH (name, names) {
        if (!sanitizer_parse(*name, &sanitizer, error))
            return config_blame(config, target, KEY_SANITIZERS, error);
        is_wanted[sanitizer] = true;
    }
    for (sanitizer = 0; sanitizer < SANITIZER_COUNT; sanitizer++)
        if (is_wanted[sanitizer])
            VEC_PUSH(&config->jobs, (struct job){text_format("%s.%s", setting_text(target, KEY_NAME),
                                                             sanitizer_name(sanitizer)),
                                                 target, sanitizer});
    return true;
}

static bool check_suppression(const struct config *config, const struct settings_block *suppression,
                              struct error *error) {
    const char *pattern = setting_text(suppression, KEY_SIGNATURE);
    if (!pattern)
        return refuse(config, suppression, KEY_SIGNATURE, "every suppression needs one", error);
    if (!pattern[strspn(pattern, "* ")])
        return refuse(config, suppression, KEY_SIGNATURE, "this would hide every finding", error);
    return setting_text(suppression, KEY_REASON) ||
           refuse(config, suppression, KEY_REASON, "every suppression needs one, which the reports show",
                  error);
}

bool config_read_suppressions(struct config *config, const char *path, struct error *error) {
    *config = (struct config){.path = xstrdup(path), .top.line = 1};
    if (!config_parse(config, error))
        return false;
    VEC_EACH (suppression, &config->suppressions)
        if (!check_suppression(config, suppression, error))
            return false;
    return true;
}

bool config_read(struct config *config, const char *path, struct error *error) {
    if (!config_read_suppressions(config, path, error))
        return false;
    char *folder = text_format("%.*s.", (int)(path_name(path) - path), path);
    config->folder = realpath(folder, NULL);
    free(folder);
    if (!config->folder)
        return fail(error, "cannot find the folder of %s", path);
    if (!config->targets.count)
        return refuse(config, &config->top, KEY_TARGETS, "a config needs at least one", error);
    VEC_EACH (target, &config->targets) {
        inherit(target, &config->top);
        if (!check_target(config, target, error) || !add_jobs(config, target, error))
            return false;
    }
    return true;
}

static void free_block(struct settings_block *block) {
    for (enum key key = 0; key < KEY_COUNT; key++)
        words_free(&block->of[key].words);
}

void config_free(struct config *config) {
    free_block(&config->top);
    VEC_EACH (target, &config->targets)
        free_block(target);
    VEC_EACH (suppression, &config->suppressions)
        free_block(suppression);
    VEC_EACH (job, &config->jobs)
        free(job->name);
    VEC_FREE(&config->targets);
    VEC_FREE(&config->suppressions);
    VEC_FREE(&config->jobs);
    free(config->path);
    free(config->folder);
}

const struct job *config_job(const struct config *config, const char *name) {
    VEC_EACH (job, &config->jobs)
        if (text_equals(job->name, name))
            return job;
    return NULL;
}

// Only * is special. fnmatch() would trip over the brackets of operator[].
static bool matches(const char *pattern, const char *text) {
    const char *after_star = NULL, *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

const struct settings_block *config_suppression(const struct config *config, const char *signature) {
    VEC_EACH (suppression, &config->suppressions)
        if (matches(setting_text(suppression, KEY_SIGNATURE), signature))
            return suppression;
    return NULL;
}
