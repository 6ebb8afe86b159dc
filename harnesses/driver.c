// Embedded Python with a sanitizer and the runtime linked in. One binary serves every version.
// Usage, by the jostle command only: jostle-driver-SANITIZER LIBPYTHON PYTHON [ARGUMENT...]
// The interpreter takes PYTHON for its own executable, and so finds that venv or conda environment.
// With no supervisor, as under `jostle python`, the runtime stays out of the way.
#include "runtime/process/run.h"
#include "runtime/sched/sched.h"

#include <dlfcn.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

// For `jostle python`, where the interpreter's own leaks would be reported. The supervisor sets its own
// options.
EXPORT const char *address_defaults(void) __asm__("__asan_default_options");
const char *address_defaults(void) {
    return "detect_leaks=0:allocator_may_return_null=1";
}

EXPORT const char *thread_defaults(void) __asm__("__tsan_default_options");
const char *thread_defaults(void) {
    return "symbolize=0:allocator_may_return_null=1";
}

// AddressSanitizer wraps these two, and looks for the real ones when it starts. No C++ library is loaded by
// then, so the driver takes their place, and asks the library that throws.
extern void __asan_handle_no_return(void) __attribute__((weak));

static void *seen_from(void *caller, const char *name) {
    struct thread *self = scheduled_thread(); // The loader's allocations must not be made to fail.
    Dl_info info;
    if (self)
        runtime_enter(self);
    void *library = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = library ? dlsym(library, name) : NULL;
    function = function ? function : dlsym(RTLD_NEXT, name);
    if (library)
        dlclose(library);
    if (self)
        runtime_leave(self);
    if (__asan_handle_no_return)
        __asan_handle_no_return();
    return function;
}

EXPORT void __cxa_throw(void *exception, void *type, void (*destroy)(void *));
void __cxa_throw(void *exception, void *type, void (*destroy)(void *)) {
    ((__typeof__(__cxa_throw) *)seen_from(__builtin_return_address(0), "__cxa_throw"))(exception, type,
                                                                                       destroy);
}

EXPORT void __cxa_rethrow_primary_exception(void *exception);
void __cxa_rethrow_primary_exception(void *exception) {
    ((void (*)(void *))seen_from(__builtin_return_address(0), "__cxa_rethrow_primary_exception"))(exception);
}

// Python 3.6 and 3.7 have only the wide entry point.
static int run_wide(void *library, int argc, char **argv) {
    wchar_t *(*decode)(const char *, size_t *) =
        (wchar_t * (*)(const char *, size_t *)) dlsym(library, "Py_DecodeLocale");
    int (*python_main)(int, wchar_t **) = (int (*)(int, wchar_t **))dlsym(library, "Py_Main");
    wchar_t *wide[argc + 1];
    setlocale(LC_CTYPE, "");
    for (int i = 0; i <= argc; i++)
        wide[i] = i < argc ? decode(argv[i], NULL) : NULL;
    return python_main(argc, wide);
}

int main(int argc, char **argv) {
    runtime_start();
    if (argc < 3) {
        fputs("This program is a part of Jostle. Use: jostle run --sanitizer address|thread ...\n", stderr);
        return 2;
    }
    void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    if (!library && !runtime.channel) {
        fprintf(stderr, "%s\n", dlerror());
        return 2;
    }
    if (!library)
        runtime_give_up(dlerror());
    if (runtime.channel)
        runtime_prepare_python(library);
    int (*python_main)(int, char **) = (int (*)(int, char **))dlsym(library, "Py_BytesMain");
    return python_main ? python_main(argc - 2, argv + 2) : run_wide(library, argc - 2, argv + 2);
}
