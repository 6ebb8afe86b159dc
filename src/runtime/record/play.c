#include "runtime/record/play.h"

#include "runtime/record/failure.h"
#include "runtime/sched/threads.h"

static struct {
    struct tape_view view;
    uint32_t levers;
    size_t stepped_count;
    struct choice choices[MAX_CHOICES];
    uint16_t stepped[MAX_CHOICES]; // those that wait for a step, by thread and then step
    uint8_t data[MAX_DATA];
    int64_t start_times[MAX_COUNTED_THREADS]; // of each thread's step 0
} tape;

static bool is_switched_on(enum lever lever) {
    return lever == LEVER_NONE || (tape.levers & LEVER_BIT(lever));
}

static uint64_t order_of(size_t index) {
    return (uint64_t)tape.choices[index].thread << 32 | tape.choices[index].step;
}

static void play_first_step(struct thread *thread) {
    thread->next_choice = 0;
    while (thread->next_choice < tape.stepped_count &&
           tape.choices[tape.stepped[thread->next_choice]].thread < thread->id)
        thread->next_choice++;
    if (runtime.result->begun)
        play_step(thread);
}

static void start_thread(struct thread *thread) {
    if (thread->id < MAX_COUNTED_THREADS)
        tape.start_times[thread->id] = scheduler.now;
    if (runtime.result->begun) {
        runtime.result->thread_count = thread->id + 1;
        count_loss(LIMIT_COUNTED_THREADS, thread->id >= MAX_COUNTED_THREADS);
    }
    play_first_step(thread);
}
REGISTER(on_thread_numbered, start_thread);

void play_read_tape(void) {
    tape.levers = levers_and_implied(runtime.channel->settings.levers);
    tape.view = (struct tape_view){
        .choices = tape.choices, .capacity = MAX_CHOICES, .data = tape.data, .data_capacity = MAX_DATA};
    tape_decode(runtime.channel->tape, runtime.channel->request.tape_size, &tape.view);
    tape.stepped_count = 0;
    for (size_t index = 0; index < tape.view.count; index++) {
        struct choice *choice = &tape.choices[index];
        if (!is_switched_on(choice_lever(choice->kind)))
            *choice = (struct choice){.kind = CHOICE_NONE};
        if (choice->kind == CHOICE_NONE || !choice_has_step(choice) || choice->pc.module)
            continue;
        size_t at = tape.stepped_count++;
        for (; at && order_of(tape.stepped[at - 1]) > order_of(index); at--)
            tape.stepped[at] = tape.stepped[at - 1];
        tape.stepped[at] = (uint16_t)index;
    }
}

void play_load_tape(void) {
    play_read_tape();
    count_loss(LIMIT_CHOICES, tape.view.dropped_choices);
    count_loss(LIMIT_DATA, tape.view.dropped_data);
    EACH_THREAD (thread)
        start_thread(thread);
}

void play_change_tape(void) {
    int64_t now = scheduler.now;
    play_read_tape();
    EACH_THREAD (thread) {
        if (thread->id < MAX_COUNTED_THREADS) // A hold counts from when the thread started.
            scheduler.now = tape.start_times[thread->id];
        play_first_step(thread);
    }
    scheduler.now = now;
}

void play_begin_run(struct thread *self) {
    EACH_REGISTERED (player, lever_players)
        if ((*player)->begin_run && is_switched_on((*player)->lever))
            (*player)->begin_run(self);
}

void play_before_exit(void) {
    EACH_REGISTERED (player, lever_players)
        if ((*player)->before_exit && is_switched_on((*player)->lever))
            (*player)->before_exit();
}

const struct tape_view *play_tape(void) {
    return &tape.view;
}

void play_applied(const struct choice *choice, unsigned detail) {
    struct result *result = runtime.result;
    ASSERT(choice >= tape.choices && choice < tape.choices + tape.view.count);
    if (result->applied_count >= MAX_CHOICES)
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
    EACH_REGISTERED (postpones, postpone_choice)
        if ((*postpones)(self, choice))
            return;
    EACH_REGISTERED (player, lever_players)
        if ((*player)->lever == choice_lever(choice->kind) && (*player)->play)
            (*player)->play(self, choice);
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
        if (choice->step || !choice_kind_has(choice->kind, CHOICE_INTERRUPTS))
            play_choice(self, choice);
    }
    self->next_choice_step = 0;
}

const struct choice *play_find(enum choice_kind kind, uint32_t thread) {
    for (size_t i = 0; i < tape.view.count; i++)
        if (tape.choices[i].kind == kind &&
            (!choice_kind_has(kind, CHOICE_FOR_THREAD) || tape.choices[i].thread == thread))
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
