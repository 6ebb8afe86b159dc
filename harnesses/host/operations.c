// Drawing data, and running operations on threads. An operation is one data record of the tape, so adding or
// changing one leaves the others as they were, whatever the schedule.
#include "host.h"

#include "runtime/record/failure.h"
#include "runtime/record/play.h"

#include <jostle/harness.h>

enum { ARGUMENT_BYTES = TAPE_DATA_PER_RECORD - 2 };

struct step {
    const struct jostle_operation *operation;
    unsigned thread, used, value_count;
    uint32_t thread_id;
    uint8_t bytes[ARGUMENT_BYTES];
    int64_t values[ARGUMENT_BYTES]; // as drawn, for the report
};

static struct {
    struct step steps[JOSTLE_MOST_OPERATIONS];
    const struct step *begun[JOSTLE_MOST_OPERATIONS];
    size_t count, begun_count;
} script;

static THREAD_LOCAL struct step *current;

void operations_begin_run(void) {
    script.count = script.begun_count = 0;
}

const char *operations_current(void) {
    return current ? current->operation->name : NULL;
}

static void print_choices(void) {
    for (uint32_t i = 0; i < runtime.result->applied_count; i++) {
        const struct choice *choice = &play_tape()->choices[runtime.channel->applied[i].index];
        const char *name = choice_kind_name(choice->kind);
        if (!i)
            say("Choices that took effect:");
        if (choice_has_step(choice))
            say("    T%ld %s at its step %ld", (long)choice->thread, name, (long)choice->step);
        else if (choice->kind == CHOICE_STACK)
            say("    T%ld stack of %ld KiB", (long)choice->thread, (long)choice_stack_bytes(choice) >> 10);
        else
            say("    %s", name);
    }
}

void operations_print(void) {
    if (script.begun_count)
        say("Operations, in the order that they began:");
    for (size_t i = 0; i < script.begun_count; i++) {
        const struct step *step = script.begun[i];
        char values[256] = "", *end = values;
        for (unsigned at = 0; at < step->value_count; at++, end += text_length(end))
            text_compose(end, sizeof values - (size_t)(end - values), "%s%ld", at ? ", " : "",
                         step->values[at]);
        say("    T%ld %s(%s)", (long)step->thread_id, step->operation->name, values);
    }
    script.begun_count = 0;
    if (progress.in_run && !host_is_driver()) // The supervisor tells of them in its own way.
        print_choices();
}

static uint8_t draw(void) {
    if (!current)
        return play_draw();
    return current->used < ARGUMENT_BYTES ? current->bytes[current->used++] : 0;
}

EXPORT int64_t jostle_integer(int64_t low, int64_t high) {
    if (high < low)
        jostle_give_up("the harness asked for a number from %lld to %lld", (long long)low, (long long)high);
    uint64_t span = (uint64_t)high - (uint64_t)low, drawn = 0;
    for (unsigned shift = 0; shift < 64 && span >> shift; shift += 8)
        drawn |= (uint64_t)draw() << shift;
    int64_t value = (int64_t)((uint64_t)low + (span == UINT64_MAX ? drawn : drawn % (span + 1)));
    if (current && current->value_count < ARGUMENT_BYTES)
        current->values[current->value_count++] = value;
    return value;
}

EXPORT unsigned jostle_choose(unsigned count) {
    return (unsigned)jostle_integer(0, (int64_t)count - 1);
}

EXPORT void jostle_bytes(void *buffer, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)buffer)[i] = draw();
}

EXPORT void jostle_fail(const char *kind, const char *message) {
    text_copy(runtime.result->own_kind, sizeof runtime.result->own_kind, kind);
    failure_here(kind_named(kind), "%s", message);
}

EXPORT bool jostle_faulted(void) {
    return runtime.result->excuses != 0;
}

struct worker {
    pthread_t handle;
    unsigned number;
    void (*run)(unsigned number, void *argument);
    void *argument;
};

static void *work(void *argument) {
    const struct worker *worker = argument;
    int state = python_adopt_thread();
    worker->run(worker->number, worker->argument);
    python_judge();
    python_disown_thread(state);
    return NULL;
}

static void check_thread_count(unsigned count) {
    if (count < 1 || count > JOSTLE_MOST_THREADS)
        jostle_give_up("the harness asked for %u threads; it may have 1 to %d", count, JOSTLE_MOST_THREADS);
}

EXPORT void jostle_threads(unsigned count, void (*run)(unsigned number, void *argument), void *argument) {
    struct worker workers[JOSTLE_MOST_THREADS];
    check_thread_count(count);
    for (unsigned number = 1; number < count; number++) {
        workers[number] = (struct worker){.number = number, .run = run, .argument = argument};
        if (pthread_create(&workers[number].handle, NULL, work, &workers[number]) != 0)
            jostle_give_up("the system refused to start a thread; raise the limit on processes");
    }
    run(0, argument);
    python_judge();
    void *state = python_release();
    for (unsigned number = 1; number < count; number++)
        pthread_join(workers[number].handle, NULL);
    python_acquire(state);
}

static void run_own_steps(unsigned number, void *unused) {
    (void)unused;
    for (struct step *step = script.steps; step < script.steps + script.count; step++) {
        if (step->thread != number)
            continue;
        step->thread_id = this_thread->id;
        script.begun[script.begun_count++] = current = step;
        step->operation->run();
        python_judge();
        current = NULL;
        python_acquire(python_release()); // as the interpreter may between two statements
    }
}

EXPORT void jostle_operations(const struct jostle_operation *table, size_t count, unsigned threads) {
    check_thread_count(threads);
    if (!count || count > 256 || current)
        jostle_give_up("jostle_operations() takes 1 to 256 operations, and none of them may call it");
    while (runtime.result->data_used % TAPE_DATA_PER_RECORD)
        play_draw();
    operations_begin_run();
    progress.has_operations = true;
    unsigned needed = 1;
    while (script.count < JOSTLE_MOST_OPERATIONS && runtime.result->data_used < play_tape()->data_size) {
        struct step *step = &script.steps[script.count++];
        *step = (struct step){.operation = &table[play_draw() % count]};
        step->thread = play_draw() % threads;
        jostle_bytes(step->bytes, sizeof step->bytes);
        needed = step->thread < needed ? needed : step->thread + 1;
    }
    if (runtime.result->data_used < play_tape()->data_size)
        count_loss(LIMIT_DATA, play_tape()->data_size - runtime.result->data_used);
    jostle_threads(needed, run_own_steps, NULL);
}
