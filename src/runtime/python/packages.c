// Tells from a binary's path which Python package it belongs to, for --focus and for blame.
#include "runtime/base/modules.h"

static bool is_third_party(const char *path) {
    bool extension = text_find(path, ".cpython-") || text_find(path, ".abi3.");
    return text_find(path, "-packages/") || (extension && !text_find(path, "/lib-dynload/"));
}

// "pkg.sub" names a binary whose path has pkg/sub as whole parts, up to a dot; "_" or "lib" may come first.
// After either of those, "_" may also follow, as in libname_cpu.so.
static bool names_path(const char *name, const char *path) {
    for (const char *at = path; *at; at++) {
        const char *part = at + 1, *wanted = name;
        if (*at != '/')
            continue;
        if (!text_has_prefix(part, name))
            part += *part == '_' ? 1 : text_has_prefix(part, "lib") ? 3 : 0;
        bool has_prefix = part != at + 1;
        while (*wanted && (*part == *wanted || (*part == '/' && *wanted == '.')))
            part++, wanted++;
        bool is_file = !text_find(part, "/");
        bool is_package =
            text_find(path, "-packages/") ? text_find(path, "-packages/") < at : is_third_party(path);
        bool has_suffix = is_file && (*part == '-' || (*part == '_' && has_prefix));
        if (!*wanted && (!*part || *part == '.' || *part == '/' || has_suffix) && (is_file || is_package))
            return true;
    }
    return false;
}

// Which of the standard library's modules are linked into the interpreter differs from build to build.
static bool has_builtin(const struct module *module, const char *name) {
    extern const struct builtin {
        const char *name;
        uintptr_t initialize;
    } *PyImport_Inittab __attribute__((weak));
    for (const struct builtin *each = &PyImport_Inittab ? PyImport_Inittab : NULL; each && each->name; each++)
        if (module_holds(module, each->initialize) &&
            (text_is(each->name, name) || text_is(each->name + (*each->name == '_'), name)))
            return true;
    return false;
}

static bool is_in_focus(const struct module *module) {
    const char *path = module->path;
    for (size_t i = 0; runtime.channel && i < MAX_FOCUS && runtime.channel->settings.focus[i][0]; i++) {
        const char *name = runtime.channel->settings.focus[i];
        if (text_is(name, "third-party") ? is_third_party(path)
                                         : names_path(name, path) || has_builtin(module, name))
            return true;
    }
    return false;
}

static void classify(struct module *module) {
    module->is_third_party = is_third_party(module->path);
    module->in_focus = !module->is_system && !module->is_runtime && is_in_focus(module);
}
REGISTER(on_module, classify);
