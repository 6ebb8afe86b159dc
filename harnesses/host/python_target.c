#include "python_target.h"

#include "host.h"
#include "runtime/base/modules.h"

#include <jostle/harness.h>
#include <string.h>

// The `jostle` package is installed beside this program.
static void find_package(struct settings *settings) {
    const char *program = module_at((uintptr_t)find_package)->path;
    char *folder = settings->python_folder;
    text_copy(folder, sizeof settings->python_folder, program);
    char *name = strrchr(folder, '/') + 1;
    text_copy(name, sizeof settings->python_folder - (size_t)(name - folder), "python");
}

EXPORT void jostle_python_target_load(void) {
    struct settings *settings = &runtime.channel->settings;
    const char *file = jostle_option("file"), *function = jostle_option("function"),
               *focus = jostle_option("focus");
    if (!file || !function)
        jostle_give_up(
            "this program is a part of Jostle. Use: jostle fuzz FILE.py:FUNCTION --engine libfuzzer");
    if (focus)
        text_copy(settings->focus[0], sizeof settings->focus[0], focus);
    find_package(settings);
    progress.has_no_edges = true;
    python_load_target(file, function);
}

EXPORT void jostle_python_target_call(void) {
    python_call_target();
}
