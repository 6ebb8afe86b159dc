#include "export/recipe.h"

#include "util/files.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

enum { LARGEST_WORKLOAD = 4 << 20 };

// The pytest plugin's cases all have one target, whose first argument says in JSON which test it is to run.
static bool read_test(struct recipe *recipe, const struct saved_case *saved, struct error *error) {
    json_t *description = saved->target.args.count ? json_loads(saved->target.args.items[0], 0, NULL) : NULL;
    const json_t *test = json_object_get(description, "test"), *steps = json_object_get(test, "function");
    const char *file = json_string_value(json_array_get(steps, 0));
    if (text_ends_with(file, ".py")) {
        recipe->path = text_format("%s/%s", saved->target.folder, file);
        recipe->recorded_path = text_format("%s/%s", saved->finding->target.folder, file);
        for (size_t i = 1; i + 1 < json_array_size(steps); i++)
            if (json_is_string(json_array_get(steps, i)))
                text_append(&recipe->function, "%s::", json_string_value(json_array_get(steps, i)));
        text_append(&recipe->function, "%s", json_get_text(test, "name", ""));
        recipe->test_threads = json_get_integer(description, "threads", 1);
        recipe->workload = file_read(recipe->path, LARGEST_WORKLOAD, NULL, error);
    } else {
        fail(error, "this case's test is not in a Python file, so it cannot be exported");
    }
    json_decref(description);
    return recipe->has[PART_LOAD_TEST] = recipe->has[PART_WINDOWS] = recipe->workload;
}

static bool read_workload(struct recipe *recipe, const struct saved_case *saved, struct error *error) {
    const struct target *target = &saved->target;
    if (text_ends_with(target->path, "/pytest_jostle/target.py"))
        return read_test(recipe, saved, error);
    recipe->path = xstrdup(saved->finding->script ? "workload.py" : target->path);
    recipe->recorded_path = xstrdup(saved->finding->script ? NULL : saved->finding->target.path);
    recipe->function = xstrdup(saved->finding->script ? NULL : target->function);
    if (saved->finding->script) { // A harness wrote down the calls that it drew.
        recipe->workload = xstrdup(saved->finding->script);
    } else if (target->form == FORM_PROGRAM) {
        return recipe->has[PART_LOAD_PROGRAM] = true;
    } else if (target->form == FORM_MODULE) {
        return recipe->has[PART_LOAD_MODULE] = recipe->has[PART_LOAD_FUNCTION] = true;
    } else if (!(recipe->workload = file_read(target->path, LARGEST_WORKLOAD, NULL, error))) {
        return false;
    }
    if (strstr(recipe->workload, "import jostle") || strstr(recipe->workload, "from jostle import")) {
        char *path = path_installed("lib/jostle/python/jostle/__init__.py");
        recipe->package = file_read(path, LARGEST_WORKLOAD, NULL, error);
        free(path);
        if (!(recipe->has[PART_DRAWS] = recipe->package))
            return false;
    }
    return recipe->has[PART_WINDOWS] = recipe->has[PART_LOAD_FILE] = recipe->has[PART_LOAD_FUNCTION] = true;
}

// The workload's innermost line on a thread's stack is the closest that a script can get to where it was.
static void add_window(struct recipe *recipe, const struct thread_stacks *at) {
    if (!at || !at->python.count || name_in(at->python.items->function, "join _wait_for_tstate_lock"))
        return;
    VEC_EACH (frame, &at->python) {
        if (!frame->file || frame->line <= 0 || !text_equals(frame->file, recipe->recorded_path))
            continue;
        VEC_EACH (line, &recipe->window_lines)
            if (*line == frame->line)
                return;
        VEC_PUSH(&recipe->window_lines, frame->line);
        return;
    }
}

static void find_windows(struct recipe *recipe, const struct finding *finding) {
    VEC_EACH (choice, &finding->choices)
        add_window(recipe, &choice->at);
    if (!recipe->has[PART_THREADS] && !recipe->has[PART_SIGNALS])
        return;
    VEC_EACH (step, &finding->story)
        add_window(recipe, &step->at);
    add_window(recipe, finding->memory.freed);
    add_window(recipe, finding->memory.raced);
    VEC_EACH (thread, &finding->threads)
        if (thread->failed || kind_has(finding->kind.id, KIND_IS_HANG))
            add_window(recipe, &thread->at);
}

// A tape may hold a pick among the handled signals, so only the finding knows which one came.
static int signal_of(const struct finding *finding, const struct choice *choice) {
    int number = choice->value;
    VEC_EACH (made, &finding->choices) {
        const char *digits =
            made->kind == CHOICE_SIGNAL && made->text ? text_after(made->text, "signal ") : NULL;
        if (digits)
            take_number(&digits, &number);
    }
    return number;
}

static void follow_choice(struct recipe *recipe, const struct finding *finding, const struct choice *choice) {
    static const enum part actions[FINALIZER_ACTION_COUNT] = {[FINALIZER_REVIVE] = PART_REVIVE,
                                                              [FINALIZER_WALK] = PART_WALK,
                                                              [FINALIZER_OTHER_THREAD] =
                                                                  PART_COLLECT_ELSEWHERE};
    enum lever lever = choice_lever(choice->kind);
    switch (lever) {
    case LEVER_SCHEDULE:
        recipe->has[PART_THREADS] = true;
        break;
    case LEVER_GC:
        recipe->has[PART_COLLECTIONS] = true;
        break;
    case LEVER_FINALIZER:
        recipe->has[actions[choice_value(choice)]] = true;
        recipe->has[PART_COLLECTIONS] |= choice_has_step(choice) || choice_value(choice) == FINALIZER_WALK;
        break;
    case LEVER_ALLOC:
        recipe->has[PART_ALLOCATIONS] = true;
        recipe->allocations = 100 + 2 * (long)choice->step;
        recipe->keeps_failing = choice_value(choice);
        break;
    case LEVER_SIGNAL:
        recipe->has[PART_SIGNALS] = true;
        recipe->signal = signal_of(finding, choice);
        break;
    case LEVER_STACK:
        recipe->has[PART_SMALL_STACK] = true;
        recipe->stack_size = choice_stack_bytes(choice);
        break;
    case LEVER_SHUTDOWN:
        recipe->has[PART_SHUTDOWN] = true;
        break;
    default:
        recipe->missing_levers |= lever == LEVER_NONE ? 0 : LEVER_BIT(lever);
    }
}

static bool is_python_thread(const struct thread_stacks *at) {
    return at && at->thread > 0 && at->python.count;
}

// Whether the case stops a thread that runs no Python, or shows no other that does.
static bool needs_native_thread(const struct finding *finding) {
    bool shows_python = is_python_thread(finding->memory.freed) || is_python_thread(finding->memory.raced);
    VEC_EACH (choice, &finding->choices) {
        if (choice->at.thread > 0 && choice->at.native.count && !choice->at.python.count)
            return true;
        shows_python |= is_python_thread(&choice->at);
    }
    VEC_EACH (thread, &finding->threads)
        shows_python |= is_python_thread(&thread->at);
    return !shows_python;
}

// Whether the block at fault came from CPython's allocators, or may have. Those are not malloc's to unmap.
static bool has_python_block(const struct finding *finding) {
    const struct thread_stacks *allocated = finding->memory.allocated;
    if (!allocated || !allocated->native.count)
        return true;
    const struct stack *stack = &allocated->native;
    for (size_t i = 0; i <= stack_first_that_matters(stack); i++)
        if (name_in(stack->items[i].function, "Py* _Py*"))
            return true;
    return false;
}

static void choose_parts(struct recipe *recipe, const struct saved_case *saved) {
    const struct finding *finding = saved->finding;
    recipe->has[PART_COMMON] = recipe->has[PART_MAIN] = true;
    if (recipe->has[PART_LOAD_PROGRAM]) {
        recipe->missing_levers = plan_levers(&saved->plan) & ~LEVER_BIT(LEVER_SCHEDULE);
        return;
    }
    VEC_EACH (choice, &saved->plan.choices)
        follow_choice(recipe, finding, choice);
    // The empty tape has a schedule too, which real threads need not take.
    VEC_EACH (turn, &finding->timeline)
        recipe->has[PART_THREADS] |= turn->thread > 0 && !plan_levers(&saved->plan);
    recipe->has[PART_COPIES] = recipe->has[PART_THREADS] && finding->script &&
                               text_equals(saved->target.path, "jostle.audit.race") &&
                               strstr(finding->script, "\nresults = together(");
    recipe->has[PART_NATIVE_THREADS] =
        recipe->has[PART_THREADS] && !recipe->has[PART_SHUTDOWN] && needs_native_thread(finding);
    recipe->has[PART_SANITIZER] = saved->target.sanitizer != SANITIZER_NONE;
    recipe->has[PART_UNMAPPING] = finding->kind.id == KIND_HEAP_USE_AFTER_FREE &&
                                  !recipe->has[PART_SANITIZER] && !has_python_block(finding);
    recipe->has[PART_LEAKS] = kind_has(finding->kind.id, KIND_IS_LEAK);
    recipe->has[PART_TIMERS] = recipe->has[PART_THREADS] || recipe->has[PART_SIGNALS];
    recipe->has[PART_USE_OBJECT] = recipe->has[PART_REVIVE] || recipe->has[PART_WALK];
}

static void describe_failure(struct recipe *recipe, const struct finding *finding) {
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    enum kind kind = finding->kind.id;
    recipe->fails_in = xstrdup(failed && failed->at.python.count ? failed->at.python.items->function : NULL);
    if (kind == KIND_EXCEPTION || kind == KIND_BAD_ERROR_RETURN) {
        const char *message = finding->message ? finding->message : "";
        recipe->failure = "exception";
        recipe->exception = text_between(message, skip_word(message));
    } else if (kind == KIND_WRONG_ANSWER) { // The script's own expect() checks the answer.
        recipe->failure = "exception";
        recipe->exception = xstrdup("AssertionError");
        free(recipe->fails_in);
        recipe->fails_in = xstrdup("expect");
    } else if (kind == KIND_EXIT) {
        recipe->failure = "exit";
    } else if (kind_has(kind, KIND_IS_LEAK)) {
        recipe->failure = "leak";
    } else if (kind_has(kind, KIND_IS_HANG)) {
        recipe->failure = "hang";
    } else {
        // A failed allocation can crash CPython itself elsewhere, in fixed code too.
        recipe->failure = recipe->has[PART_ALLOCATIONS] && recipe->fails_in ? "crash in" : "crash";
    }
}

// A later setting replaces an earlier one.
static void set_variable(struct recipe *recipe, const char *setting) {
    size_t length = strcspn(setting, "=");
    if (!length || !setting[length])
        return;
    VEC_EACH (known, &recipe->environment) {
        if (strncmp(*known, setting, length + 1) == 0) {
            free(*known);
            *known = xstrdup(setting);
            return;
        }
    }
    words_add(&recipe->environment, setting);
}

static void choose_environment(struct recipe *recipe, const struct target *target) {
    if (target->form != FORM_PROGRAM)
        set_variable(recipe, "PYTHONMALLOC=debug");
    if (target->sanitizer == SANITIZER_NONE) {
        set_variable(recipe, "MALLOC_PERTURB_=221");
        set_variable(recipe, "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"); // or small blocks get no poison
    } else {
        set_variable(recipe, target->sanitizer == SANITIZER_THREAD
                                 ? "TSAN_OPTIONS=halt_on_error=1:abort_on_error=1:report_signal_unsafe=0"
                                 : "ASAN_OPTIONS=abort_on_error=1:detect_leaks=0");
        set_variable(recipe, "UBSAN_OPTIONS=halt_on_error=1:abort_on_error=1");
        if (target->sanitizer == SANITIZER_ADDRESS && target->form != FORM_PROGRAM)
            set_variable(recipe, "PYTHONMALLOC=malloc");
    }
    VEC_EACH (setting, &target->env)
        set_variable(recipe, *setting);
}

bool recipe_make(struct recipe *recipe, const struct saved_case *saved, struct error *error) {
    *recipe = (struct recipe){0};
    if (!read_workload(recipe, saved, error))
        return false;
    choose_parts(recipe, saved);
    if (recipe->workload)
        find_windows(recipe, saved->finding);
    describe_failure(recipe, saved->finding);
    choose_environment(recipe, &saved->target);
    return true;
}

void recipe_free(struct recipe *recipe) {
    free(recipe->workload);
    free(recipe->path);
    free(recipe->recorded_path);
    free(recipe->function);
    free(recipe->package);
    free(recipe->fails_in);
    free(recipe->exception);
    words_free(&recipe->environment);
    VEC_FREE(&recipe->window_lines);
}
