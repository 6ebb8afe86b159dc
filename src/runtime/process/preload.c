// The way in when the runtime is preloaded into the user's own executable.
#ifndef RUNTIME_IS_LINKED

#include "runtime/process/run.h"

#include <dlfcn.h>
#include <stdlib.h>

typedef int main_function(int argc, char **argv, char **environment);
static main_function *target_main;

__attribute__((constructor)) static void on_load(void) {
    runtime_start();
}

// A library's constructor may run before ours. Its handler must still find the child detached.
EXPORT int __register_atfork(void (*prepare)(void), void (*parent)(void), void (*child)(void),
                             void *library) {
    runtime_watch_forks();
    return REAL(__register_atfork)(prepare, parent, child, library);
}

static int wrapped_main(int argc, char **argv, char **environment) {
    (void)environment; // It still lists our own variables.
    extern char **environ;
    if (runtime.channel->settings.form != FORM_PROGRAM) {
        runtime_prepare_python(RTLD_DEFAULT);
    } else {
        runtime_serve();
        atexit(run_end);
        run_begin();
    }
    return target_main(argc, argv, environ);
}

EXPORT int __libc_start_main(main_function *main, int argc, char **argv, void *init, void *fini,
                             void *loader_fini, void *stack_end) {
    target_main = main;
    return REAL(__libc_start_main)(runtime.channel ? wrapped_main : main, argc, argv, init, fini, loader_fini,
                                   stack_end);
}

#endif
