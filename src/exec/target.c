#include "exec/target.h"

#include "exec/interpreter.h"
#include "exec/keeper.h"
#include "util/files.h"
#include "util/text.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static const char *const form_names[] = {"function", "script", "module", "program", "harness"};
static const char *const sanitizer_names[SANITIZER_COUNT] = {"none", "address", "thread"};

// The caller's variables that change what a run does. A case keeps these and no others.
static const char *const shaping_variables[] = {"PYTHONPATH",     "PYTHONHOME",      "PYTHONMALLOC",
                                                "PYTHONHASHSEED", "PYTHONOPTIMIZE",  "PYTHONDEVMODE",
                                                "PYTHON_GIL",     "LD_LIBRARY_PATH", "LD_PRELOAD"};

void words_add(struct words *words, const char *word) {
    VEC_PUSH(words, xstrdup(word));
}

bool words_hold(const struct words *words, const char *word) {
    VEC_EACH (each, words)
        if (text_equals(word, *each))
            return true;
    return false;
}

void words_extend(struct words *words, const struct words *more) {
    VEC_EACH (word, more)
        words_add(words, *word);
}

void words_free(struct words *words) {
    VEC_EACH (word, words)
        free(*word);
    VEC_FREE(words);
}

void target_free(struct target *target) {
    char *owned[] = {target->label,  target->path,   target->function,
                     target->python, target->folder, target->libpython};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    words_free(&target->args);
    words_free(&target->focus);
    words_free(&target->env);
    *target = (struct target){0};
}

void target_copy(struct target *to, const struct target *from) {
    *to = *from;
    char **texts[] = {&to->label, &to->path, &to->function, &to->python, &to->folder, &to->libpython};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = xstrdup(*texts[i]);
    struct words *lists[] = {&to->args, &to->focus, &to->env};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct words borrowed = *lists[i];
        *lists[i] = (struct words){0};
        words_extend(lists[i], &borrowed);
    }
}

void target_set_file(struct target *target, const char *operand) {
    char *file = xstrdup(operand),
         *colon = access(operand, F_OK) == 0 ? NULL : strchr(file + (path_name(file) - file), ':');
    target->form = colon ? FORM_FUNCTION : FORM_SCRIPT;
    if (colon) {
        *colon = '\0';
        target->function = xstrdup(colon + 1 + (colon[1] == ':')); // pytest's FILE::NAME too
    }
    target->label = xstrdup(operand);
    target->path = path_absolute(file);
    free(file);
}

static void keep_shaping_variables(struct target *target) {
    for (size_t i = 0; i < COUNT_OF(shaping_variables); i++) {
        const char *value = getenv(shaping_variables[i]);
        char *setting = text_format("%s=", shaping_variables[i]);
        bool is_given = false;
        VEC_EACH (given, &target->env)
            is_given |= text_starts_with(*given, setting);
        text_append(&setting, "%s", value ? value : "");
        bool applies = target->form != FORM_PROGRAM || !text_starts_with(setting, "PYTHON");
        if (value && *value && applies && !is_given)
            words_add(&target->env, setting);
        free(setting);
    }
}

bool target_check(struct target *target, struct error *error) {
    if (!target->folder) {
        char folder[PATH_MAX];
        target->folder = xstrdup(getcwd(folder, sizeof folder));
        keep_shaping_variables(target);
    }
    if (!target->epoch)
        target->epoch = time(NULL);
    if (!target->folder || !folder_exists(target->folder))
        return fail(error, "the working folder %s does not exist",
                    target->folder ? target->folder : "of this command");
    if (!target->disk_limit)
        target->disk_limit = keeper_default_disk_limit(target->folder);
    if (target->focus.count > MAX_FOCUS)
        return fail(error, "--focus takes at most %d names", MAX_FOCUS);
    VEC_EACH (setting, &target->env)
        if (!strchr(*setting, '=') || **setting == '=')
            return fail(error, "--env takes NAME=VALUE, not '%s'", *setting);
    if (target->form == FORM_PROGRAM || target->form == FORM_HARNESS) {
        char *found = path_of_program(target->path);
        if (!found)
            return fail(error, "%s is not a program that can be run; check its path and permissions",
                        target->path);
        free(target->path);
        target->path = found;
        return target->form == FORM_PROGRAM || !target->python || interpreter_find(target, error);
    }
    if (target->form != FORM_MODULE && access(target->path, R_OK) != 0)
        return fail(error, "cannot read %s: %s", target->path, strerror(errno));
    if (target->form != FORM_MODULE && folder_exists(target->path))
        return fail(error, "%s is a folder; name a .py file, or a module with -m", target->path);
    if (target->form == FORM_FUNCTION && (!target->function || !*target->function))
        return fail(error, "name a function after the colon: FILE.py:FUNCTION");
    return interpreter_find(target, error);
}

long target_default_memory(long jobs) {
    return sysconf(_SC_PHYS_PAGES) / ((1 << 20) / sysconf(_SC_PAGESIZE)) * 3 / 4 / jobs;
}

static void append_word(char **text, const char *word) {
    char *quoted = text_shell_word(word);
    text_append(text, "%s%s", *text ? " " : "", quoted);
    free(quoted);
}

char *target_describe(const struct target *target) {
    char *text = NULL, *operand = text_format("%s%s%s", target->path, target->function ? ":" : "",
                                              target->function ? target->function : "");
    VEC_EACH (setting, &target->env)
        append_word(&text, *setting);
    if (target->form != FORM_PROGRAM && target->form != FORM_HARNESS)
        append_word(&text, target->python ? target->python : "python3");
    if (target->form == FORM_MODULE)
        append_word(&text, "-m");
    append_word(&text, operand);
    VEC_EACH (word, &target->args)
        append_word(&text, *word);
    free(operand);
    return text;
}

json_t *words_to_json(const struct words *words) {
    json_t *list = json_array();
    VEC_EACH (word, words)
        json_array_append_new(list, json_text(*word));
    return list;
}

void words_from_json(struct words *words, const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_is_string(json_array_get(list, i)))
            words_add(words, json_string_value(json_array_get(list, i)));
}

static json_t *sites_to_json(const struct site_set *set) {
    json_t *sites = json_array();
    for (uint32_t i = 0; i < set->count && i < COUNT_OF(set->items); i++)
        json_array_append_new(sites, json_integer(set->items[i]));
    return sites;
}

static struct site_set sites_from_json(const json_t *sites) {
    struct site_set set = {0};
    for (size_t i = 0; i < json_array_size(sites); i++)
        site_set_add(&set, (uint32_t)json_integer_value(json_array_get(sites, i)));
    return set;
}

static json_t *usual_to_json(const struct usual_run *usual) {
    return json_pack("{so so si sb}", "timeout_sites", sites_to_json(&usual->timeouts), "lock_habits",
                     sites_to_json(&usual->lock_habits), "status", usual->status, "keeps_to_extensions",
                     usual->keeps_to_extensions);
}

static struct usual_run usual_from_json(const json_t *json) {
    return (struct usual_run){sites_from_json(json_object_get(json, "timeout_sites")),
                              sites_from_json(json_object_get(json, "lock_habits")),
                              (uint8_t)json_get_integer(json, "status", 0),
                              json_is_true(json_object_get(json, "keeps_to_extensions"))};
}

json_t *target_to_json(const struct target *target) {
    return json_pack("{sb so ss so so so so so ss so so so so sI sI si si sb sb sI sf sI sI so}",
                     "short_waits", target->waits == WAITS_SHORT, "label", json_text(target->label), "form",
                     form_names[target->form], "path", json_text(target->path), "function",
                     json_text(target->function), "args", words_to_json(&target->args), "python",
                     json_text(target->python), "folder", json_text(target->folder), "sanitizer",
                     sanitizer_names[target->sanitizer], "env", words_to_json(&target->env), "focus",
                     words_to_json(&target->focus), "levers", levers_to_json(target->levers), "named_levers",
                     levers_to_json(target->named_levers), "seed", (json_int_t)target->seed, "epoch",
                     (json_int_t)target->epoch, "world", target->is_first_world ? 1 : 2, "fork_point",
                     target->fork_point, "leaks", target->leaks, "tolerates_races", target->tolerates_races,
                     "step_limit", (json_int_t)target->step_limit, "run_timeout", target->run_timeout,
                     "memory_limit", (json_int_t)target->memory_limit, "disk_limit",
                     (json_int_t)target->disk_limit, "usual", usual_to_json(&target->usual));
}

bool target_from_json(struct target *target, const json_t *json, struct error *error) {
    *target = (struct target){
        .label = xstrdup(json_get_text(json, "label", "")),
        .path = xstrdup(json_get_text(json, "path", NULL)),
        .function = xstrdup(json_get_text(json, "function", NULL)),
        .python = xstrdup(json_get_text(json, "python", NULL)),
        .folder = xstrdup(json_get_text(json, "folder", NULL)),
        .levers = levers_from_json(json_object_get(json, "levers")) | LEVER_BIT(LEVER_SCHEDULE),
        // A case that does not say was saved when every lever counted as named.
        .named_levers = json_object_get(json, "named_levers")
                            ? levers_from_json(json_object_get(json, "named_levers"))
                            : ALL_LEVERS,
        .waits = json_is_true(json_object_get(json, "short_waits")) ? WAITS_SHORT : WAITS_WHOLE,
        .seed = (uint64_t)json_get_integer(json, "seed", 0),
        .is_first_world = json_get_integer(json, "world", 1) == 1,
        .epoch = json_get_integer(json, "epoch", 0) & UINT32_MAX,
        .fork_point =
            (enum fork_point)((uint64_t)json_get_integer(json, "fork_point", 0) % (FORK_AT_START + 1)),
        .leaks = json_is_true(json_object_get(json, "leaks")),
        .tolerates_races = json_is_true(json_object_get(json, "tolerates_races")),
        .usual = usual_from_json(json_object_get(json, "usual")),
        .step_limit = (uint64_t)json_get_integer(json, "step_limit", 0),
        .run_timeout = json_get_number(json, "run_timeout", 0),
        .memory_limit = (long)json_get_integer(json, "memory_limit", 0),
        .disk_limit = (long)json_get_integer(json, "disk_limit", 0),
    };
    words_from_json(&target->args, json_object_get(json, "args"));
    words_from_json(&target->env, json_object_get(json, "env"));
    words_from_json(&target->focus, json_object_get(json, "focus"));
    size_t form = 0;
    while (form < COUNT_OF(form_names) && !text_equals(json_get_text(json, "form", NULL), form_names[form]))
        form++;
    if (form == COUNT_OF(form_names) || !target->path)
        return fail(error, "its \"target\" does not say what to run");
    target->form = (enum target_form)form;
    return sanitizer_parse(json_get_text(json, "sanitizer", "none"), &target->sanitizer, error);
}

bool sanitizer_parse(const char *name, enum sanitizer *sanitizer, struct error *error) {
    for (*sanitizer = 0; *sanitizer < SANITIZER_COUNT; ++*sanitizer)
        if (text_equals(name, sanitizer_names[*sanitizer]))
            return true;
    *sanitizer = SANITIZER_NONE;
    return fail(error, "unknown sanitizer '%s'; choose none, address or thread", name);
}

const char *sanitizer_name(enum sanitizer sanitizer) {
    return sanitizer_names[sanitizer];
}

// 0 for an unknown name.
static uint32_t levers_named(const char *name) {
    return text_equals(name, "all") ? ALL_LEVERS : LEVER_BIT(lever_named(name)) & ALL_LEVERS;
}

bool levers_parse(const char *list, struct target *target, struct error *error) {
    target->levers |= LEVER_BIT(LEVER_SCHEDULE);
    for (size_t length; *(list += strspn(list, ", ")); list += length) {
        length = strcspn(list, ", ");
        char *name = text_format("%.*s", (int)length, list);
        uint32_t levers = levers_named(name);
        free(name);
        if (!levers) {
            char *known = levers_text(ALL_LEVERS);
            fail(error, "unknown lever '%.*s'; choose from %s, or all", (int)length, list, known);
            free(known);
            return false;
        }
        target->levers |= levers;
        target->named_levers |= levers == ALL_LEVERS ? 0 : levers;
    }
    return true;
}

char *levers_text(uint32_t levers) {
    char *text = xstrdup("");
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if (levers & LEVER_BIT(lever))
            text_append(&text, "%s%s", *text ? ", " : "", lever_name(lever));
    return text;
}

json_t *levers_to_json(uint32_t levers) {
    json_t *names = json_array();
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if (levers & LEVER_BIT(lever))
            json_array_append_new(names, json_string(lever_name(lever)));
    return names;
}

uint32_t levers_from_json(const json_t *names) {
    uint32_t levers = 0;
    for (size_t i = 0; i < json_array_size(names); i++)
        levers |= levers_named(json_string_value(json_array_get(names, i)));
    return levers;
}

const char *lever_obstacle(enum lever lever, const struct target *target, const struct abilities *abilities) {
    unsigned needs = lever_rows[lever].properties;
    if ((needs & LEVER_NEEDS_PYTHON) && target->form == FORM_PROGRAM)
        return "it needs a Python interpreter, and the target is a native program";
    if ((needs & LEVER_ENDS_INTERPRETER) && target->form == FORM_HARNESS)
        return "a libFuzzer harness never ends its interpreter";
    if ((needs & LEVER_NEEDS_COLLECTOR) && !abilities->gc_trigger)
        return "Jostle could not find the collector's trigger in this interpreter";
    if ((needs & LEVER_NEEDS_NO_SANITIZER) && target->sanitizer != SANITIZER_NONE)
        return "a sanitizer makes frames larger, so an overflow under one proves nothing";
    return NULL;
}
