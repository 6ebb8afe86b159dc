#include "runtime/play.h"

#include "runtime/faults/alloc.h"
#include "runtime/faults/signals.h"
#include "runtime/oracles/failure.h"
#include "runtime/preempt/stepping.h"
#include "runtime/python/python.h"
#include "runtime/record.h"

static struct {
    struct tape_view view;
    size_t stepped_count;
    struct choice choices[MAX_CHOICES];
    uint16_t stepped[MAX_CHOICES]; // those that wait for a step, by thread and then step
    uint8_t data[MAX_DATA];
} tape;

static bool is_allowed(const struct choice *choice) {
    enum lever lever = choice_lever(choice->kind);
    uint32_t levers = runtime.channel->settings.levers;
    if (levers & LEVER_BIT(LEVER_FINALIZER)) // Finalizers need collections.
        levers |= LEVER_BIT(LEVER_GC);
    return lever == LEVER_COUNT || (levers & LEVER_BIT(lever));
}

static uint64_t order_of(size_t index) {
    return (uint64_t)tape.choices[index].thread << 32 | tape.choices[index].step;
}

void play_begin_run(void) {
    tape.view = (struct tape_view){
        .choices = tape.choices, .capacity = MAX_CHOICES, .data = tape.data, .data_capacity = MAX_DATA};
    tape_decode(runtime.channel->tape, runtime.channel->request.tape_size, &tape.view);
    tape.stepped_count = 0;
    for (size_t index = 0; index < tape.view.count; index++) {
        struct choice *choice = &tape.choices[index];
        if (!is_allowed(choice))
            *choice = (struct choice){.kind = CHOICE_NONE};
        if (choice->kind == CHOICE_NONE || !choice_has_step(choice) || choice->pc.module)
            continue;
        size_t at = tape.stepped_count++;
        for (; at && order_of(tape.stepped[at - 1]) > order_of(index); at--)
            tape.stepped[at] = tape.stepped[at - 1];
        tape.stepped[at] = (uint16_t)index;
    }
    EACH_THREAD (thread)
        play_thread_start(thread);
}

const struct tape_view *play_tape(void) {
    return &tape.view;
}

void play_applied(const struct choice *choice, unsigned detail) {
    struct result *result = runtime.result;
    if (result->applied_count == MAX_CHOICES)
        return;
    struct thread *self = this_thread;
    uint16_t position = (uint16_t)result->applied_count++;
    bool here = choice_has_step(choice) && choice->thread == self->id && (choice->step || choice->pc.module);
    runtime.channel->applied[position] = (struct applied){(uint16_t)(choice - tape.choices), (uint16_t)detail,
                                                          here ? self->site : 0, result->event_count};
    if (runtime.channel->request.explain && here)
        failure_record_stack(STACK_CHOICE, position);
}

void play_choice(struct thread *self, const struct choice *choice) {
    if (stepping_postpone(self, choice))
        return;
    switch (choice->kind) {
    case CHOICE_PAUSE:
        sched_pause(self, choice_hold_ms(choice) * MILLISECOND);
        if (choice->other && choice->other - 1u != self->id)
            sched_promote(thread_numbered(choice->other - 1u));
        play_applied(choice, 0);
        break;
    case CHOICE_RANK:
        sched_set_rank(self, (int16_t)choice->value);
        play_applied(choice, 0);
        break;
    case CHOICE_GC:
    case CHOICE_FINALIZER:
        gc_request(self, choice);
        break;
    case CHOICE_ALLOC:
        alloc_request(self, choice);
        break;
    case CHOICE_SIGNAL:
        signals_request(self, choice);
        break;
    default:
        break;
    }
}

void play_step(struct thread *self) {
    for (; self->next_choice < tape.stepped_count; self->next_choice++) {
        const struct choice *choice = &tape.choices[tape.stepped[self->next_choice]];
        if (choice->thread != self->id)
            break;
        if (choice->step > self->steps) {
            self->next_choice_step = choice->step;
            return;
        }
        if (choice->step || choice->kind != CHOICE_SIGNAL) // A thread that has not started takes no signal.
            play_choice(self, choice);
    }
    self->next_choice_step = 0;
}

void play_thread_start(struct thread *thread) {
    thread->next_choice = 0;
    while (thread->next_choice < tape.stepped_count &&
           tape.choices[tape.stepped[thread->next_choice]].thread < thread->id)
        thread->next_choice++;
    if (runtime.result->begun) {
        record_thread(thread);
        play_step(thread);
    }
}

const struct choice *play_find(enum choice_kind kind, uint32_t thread) {
    for (size_t i = 0; i < tape.view.count; i++)
        if (tape.choices[i].kind == kind && (kind != CHOICE_STACK || tape.choices[i].thread == thread))
            return &tape.choices[i];
    return NULL;
}

const struct choice *play_take(enum choice_kind kind, uint32_t thread) {
    const struct choice *choice = play_find(kind, thread);
    if (choice)
        play_applied(choice, 0);
    return choice;
}

uint8_t play_draw(void) {
    uint32_t at = runtime.result->data_used++;
    return at < tape.view.data_size ? tape.data[at] : 0;
}
