// How an upper layer registers with a lower one. The lower layer declares a list and walks it, and any file
// may add to it. The linker gathers the entries, so they are in place before any constructor has run, and
// adding a file needs no edit elsewhere. Nothing may depend on their order.
#pragma once

#if defined(RUNTIME_IS_HOSTED) // The user's link defines the bounds, and may drop sections that look unused.
#define LIST_BOUND __attribute__((weak, visibility("default")))
#define LIST_KEPT used, retain
#else
#define LIST_BOUND __attribute__((weak, visibility("hidden")))
#define LIST_KEPT used
#endif

// A list of pointers to `type`.
#define DECLARE_LIST(list, type) \
    typedef type list##_entry;   \
    LIST_BOUND extern list##_entry *const __start_jostle_##list[], *const __stop_jostle_##list[]
#define REGISTER(list, name) \
    __attribute__((LIST_KEPT, section("jostle_" #list))) static list##_entry *const list##_has_##name = &name
#define EACH_REGISTERED(entry, list) \
    for (list##_entry *const *entry = __start_jostle_##list; entry != __stop_jostle_##list; entry++)

// A hook is a list of functions.
#define DECLARE_HOOK(hook, result, parameters) \
    typedef result hook##_function parameters; \
    DECLARE_LIST(hook, hook##_function)
#define RUN_HOOKS(hook, ...)           \
    EACH_REGISTERED (registered, hook) \
    (*registered)(__VA_ARGS__)
