#include "cli/clang.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "exec/target.h"
#include "util/child.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <sys/utsname.h>

static const char *const sanitize[SANITIZER_COUNT] = {
    [SANITIZER_NONE] = "",
    // The function and vptr checks misfire on CPython's casts, and need libstdc++.
    [SANITIZER_ADDRESS] = " -fsanitize=address,undefined -fno-sanitize=function,vptr",
    [SANITIZER_THREAD] = " -fsanitize=thread",
};

// A program needs the sanitizer as a shared library, so that Jostle's wrappers can come before it. Clang's
// own -frtlib-add-rpath names a folder that some distributions do not use. The caller frees the result.
static char *shared_runtime_flags(const char *cc, enum sanitizer sanitizer) {
    struct utsname machine;
    uname(&machine);
    char *question = text_format("-print-file-name=libclang_rt.%s-%s.so",
                                 sanitizer == SANITIZER_THREAD ? "tsan" : "asan", machine.machine);
    char *path, *argv[] = {(char *)cc, question, NULL}, *flags = xstrdup(" -shared-libsan -frtlib-add-rpath");
    struct error unused;
    if (child_capture(&(struct child){argv}, &path, NULL, &unused) == 0 && path[0] == '/') {
        *strrchr(path, '/') = '\0';
        char *folder = text_shell_word(path);
        text_append(&flags, " -Wl,-rpath,%s", folder);
        free(folder);
    }
    free(path);
    free(question);
    return flags;
}

static void print_export(const char *name, const char *value) {
    char *word = text_shell_word(value);
    printf("export %s=%s\n", name, word);
    free(word);
}

int command_flags(int argc, char **argv) {
    const char *name = "none";
    bool only_compiler = false, only_linker = false, is_program = false;
    const struct option table[] = {
        {"--sanitizer", "NAME", "none, address (with UBSan) or thread", .text = &name},
        {"--cflags", NULL, "print only the compiler's flags", .flag = &only_compiler},
        {"--ldflags", NULL, "print only the linker's flags", .flag = &only_linker},
        {"--program", NULL, "for an executable instead of an extension", .flag = &is_program},
        {0},
    };
    const struct usage usage = {
        "flags [OPTIONS]",
        "Prints settings that make every load and store of your code a scheduling point. For setuptools or "
        "Meson:\n\n  eval \"$(jostle flags --sanitizer address)\" && pip install --no-build-isolation .",
        table};
    struct operands operands;
    struct error error;
    enum sanitizer sanitizer;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (operands.count || operands.rest_count)
        return usage_error("flags takes no operand; see jostle flags --help");
    if (!sanitizer_parse(name, &sanitizer, &error))
        return usage_error("%s", error.text);

    char *include = path_installed("include"), *archive = path_installed("lib/jostle/libjostle-instrument.a");
    char *include_word = text_shell_word(include), *archive_word = text_shell_word(archive);
    // Build tools pass the compiler's flags to the linker too, and may put the linker's before the objects.
    char *compiler =
        text_format("-g -fno-omit-frame-pointer -DJOSTLE -I%s -Xclang -fsanitize-coverage-type=1 -Xclang "
                    "-fsanitize-coverage-trace-loads -Xclang -fsanitize-coverage-trace-stores%s",
                    include_word, sanitize[sanitizer]);
    char *suffix = clang_find_suffix(), *cc = text_format("clang%s", suffix ? suffix : "");
    char *cxx = text_format("clang++%s", suffix ? suffix : ""), *shared = text_format("%s -shared", cc);
    char *shared_cxx = text_format("%s -shared", cxx);
    if (!suffix)
        fprintf(stderr, "jostle: these settings need clang %d or later, and there is none on PATH\n",
                OLDEST_CLANG);
    char *runtime = is_program && sanitizer ? shared_runtime_flags(cc, sanitizer) : xstrdup("");
    char *linker = text_format("-Wl,--whole-archive %s -Wl,--no-whole-archive%s%s", archive_word,
                               sanitize[sanitizer], runtime);
    if (only_compiler || only_linker) {
        printf("%s%s%s\n", only_compiler ? compiler : "", only_compiler && only_linker ? " " : "",
               only_linker ? linker : "");
    } else {
        const char *const exports[][2] = {
            {"CC", cc},           {"CXX", cxx},           {"LDSHARED", shared}, {"LDCXXSHARED", shared_cxx},
            {"CFLAGS", compiler}, {"CXXFLAGS", compiler}, {"LDFLAGS", linker}};
        for (size_t i = 0; i < COUNT_OF(exports); i++)
            print_export(exports[i][0], exports[i][1]);
    }
    char *owned[] = {include, archive, include_word, archive_word, compiler, linker,
                     cc,      cxx,     shared,       runtime,      suffix,   shared_cxx};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    return EXIT_CLEAN;
}
