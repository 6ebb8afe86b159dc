// The `stack` lever: a thread has a small stack.
#include "runtime/python/python.h"
#include "runtime/record/play.h"
#include "runtime/sched/threads.h"

#include <sys/auxv.h>
#include <sys/resource.h>

// As `ulimit -s` would have.
static void shrink_main_stack(struct thread *self) {
    const struct choice *choice = play_find(CHOICE_STACK, self->id);
    struct rlimit limit;
    if (!choice || getrlimit(RLIMIT_STACK, &limit) != 0)
        return;
    const char *program = (const char *)getauxval(AT_EXECFN); // The kernel puts it at the very top.
    uintptr_t page = getauxval(AT_PAGESZ), top = ((uintptr_t)program + text_length(program) + page) & -page;
    size_t size = choice_stack_bytes(choice), used = top - (uintptr_t)__builtin_frame_address(0);
    if (limit.rlim_cur <= size || used > size / 2)
        return;
    size_t grown = limit.rlim_cur < (64 << 20) ? limit.rlim_cur : 64 << 20;
    limit.rlim_cur = size;
    if (setrlimit(RLIMIT_STACK, &limit) != 0)
        return;
    SYS(munmap, top - grown, grown - size); // what the stack has already grown beyond its new limit
    python_note_stack(top - size, size);
    play_excuse(LEVER_STACK);
    play_applied(choice, 0);
}

static const pthread_attr_t *shrink_new_stack(struct thread *thread, const pthread_attr_t *given,
                                              pthread_attr_t *space) {
    const struct choice *choice = runtime.running ? play_find(CHOICE_STACK, thread->id) : NULL;
    if (!choice)
        return given;
    void *base;
    size_t chosen = 0;
    if (given)
        pthread_attr_getstack(given, &base, &chosen);
    if (chosen) // The target knows what it needs.
        return given;
    if (given)
        *space = *given;
    else
        pthread_attr_init(space);
    pthread_attr_setstacksize(space, choice_stack_bytes(choice));
    play_excuse(LEVER_STACK);
    play_applied(choice, 0);
    return space;
}
REGISTER(change_thread_attributes, shrink_new_stack);

DEFINE_LEVER(STACK, .begin_run = shrink_main_stack);
