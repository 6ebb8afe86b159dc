// Checks now what would otherwise fail only in a service's build, or quietly test nothing there.
#include "cli/commands.h"
#include "cli/ossfuzz_files.h"
#include "exec/interpreter.h"
#include "util/child.h"
#include "util/files.h"
#include "util/text.h"

#include <regex.h>
#include <string.h>
#include <unistd.h>

extern const char check_function_source[];

static bool matches(const char *text, const char *pattern) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB))
        return false;
    bool is_match = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return is_match;
}

#define IDENTIFIER "[A-Za-z_][A-Za-z0-9_]*"

// What the code prints, or NULL. The caller frees it.
static char *ask_python(const char *python, const char *code, const char *first, const char *second,
                        struct error *error) {
    char *answer, *argv[] = {(char *)python, "-I", "-c", (char *)code, (char *)first, (char *)second, NULL};
    if (child_capture(&(struct child){argv}, &answer, NULL, error) == 0)
        return answer;
    free(answer);
    fail(error, "%s does not run as Python 3.6 or later; name another with --python", python);
    return NULL;
}

// The two names become a module's, a C string and the name of a target.
static bool check_workload(const char *workload, const char *python, struct error *error) {
    if (!matches(path_name(workload), "^" IDENTIFIER "\\.py:" IDENTIFIER "$"))
        return fail(error, "'%s' is not FILE.py:FUNCTION, with both names of letters, digits and _",
                    workload);
    const char *function = strrchr(workload, ':') + 1;
    char *file = text_format("%.*s", (int)(function - 1 - workload), workload), *problem = NULL;
    if (file[0] == '/' || strstr(file, "../") || access(file, R_OK) != 0)
        fail(error, "%s is not a file under this folder; run this at the top of your project", file);
    else if ((problem = ask_python(python, check_function_source, file, function, error)) && *problem)
        fail(error, "%s", problem);
    bool is_fine = problem && !*problem;
    free(problem);
    free(file);
    return is_fine;
}

// The files are copied into one folder, where each is imported by its name.
static bool check_names_differ(const char *one, const char *other, struct error *error) {
    size_t length = (size_t)(strrchr(one, ':') + 1 - one), folder = (size_t)(path_name(one) - one);
    if (strncmp(one, other, length) != 0 && strncmp(path_name(one), path_name(other), length - folder) == 0)
        return fail(error, "%s and %s would be one module; rename one of the files", other, one);
    return true;
}

static bool check_setting(const char *setting, struct error *error) {
    if (!matches(setting, "^" IDENTIFIER "="))
        return fail(error, "--env takes NAME=VALUE, not '%s'", setting);
    if (matches(setting, "^(LD_[A-Z_]*|[A-Z]+SAN_OPTIONS)="))
        return fail(error, "--env cannot set %.*s, which is read before the target starts",
                    (int)strcspn(setting, "="), setting);
    return true;
}

// The levers as a harness takes them, or NULL. The caller frees the result.
static char *harness_levers(const char *list, struct error *error) {
    struct target target = {0};
    char *names = NULL;
    if (!levers_parse(list, &target, error))
        return NULL;
    if (target.levers == ALL_LEVERS)
        return xstrdup("all");
    if (target.levers & LEVER_BIT(LEVER_SHUTDOWN)) {
        fail(error, "the shutdown lever needs a process for each run, so only `jostle run` has it");
        return NULL;
    }
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if (target.levers & LEVER_BIT(lever))
            text_append(&names, "%s%s", names ? "," : "", lever_name(lever));
    return names;
}

// `given` is a version, an interpreter whose version is wanted, or NULL. *version stays NULL for the last.
static bool choose_python(const char *given, struct target *local, char **version, struct error *error) {
    static const char print_version[] = "import sys; print('%d.%d' % sys.version_info[:2], "
                                        "end='t' * ('t' in sys.abiflags))";
    bool is_version = given && matches(given, "^[0-9.]+t?$");
    local->python = given && !is_version ? xstrdup(given) : NULL;
    if (!interpreter_find(local, error))
        return false;
    if (!given)
        return true;
    *version = is_version ? xstrdup(given) : ask_python(local->python, print_version, NULL, NULL, error);
    if (*version && !matches(*version, "^3\\.(([6-9]|1[0-5])(\\.[0-9]+)?|1[3-5](\\.[0-9]+)?t)$"))
        return fail(error, "--python takes 3.6 to 3.15, 3.13t to 3.15t, or such an interpreter; not %s",
                    *version);
    return *version;
}

static bool check_project(const struct ossfuzz_project *project, const char *python, struct error *error) {
    VEC_EACH (setting, &project->env)
        if (!check_setting(*setting, error))
            return false;
    char *const *workloads = project->workloads.words;
    for (int i = 0; i < project->workloads.count; i++) {
        if (!check_workload(workloads[i], python, error))
            return false;
        for (int earlier = 0; earlier < i; earlier++)
            if (!check_names_differ(workloads[i], workloads[earlier], error))
                return false;
    }
    return true;
}

static bool set_up(struct ossfuzz_project project, const char *python, bool replaces, struct error *error) {
    if (!project.workloads.count || project.workloads.rest_count || !project.repository ||
        !*project.repository || strpbrk(project.repository, "\r\n"))
        return fail(
            error, "ossfuzz takes --jostle URL and at least one FILE.py:FUNCTION; see jostle ossfuzz --help");
    if (access("pyproject.toml", R_OK) != 0 && access("setup.py", R_OK) != 0)
        return fail(error,
                    "there is no pyproject.toml or setup.py here; run this at the top of your project");
    struct target local = {0};
    char *version = NULL, *levers = NULL;
    bool is_done = choose_python(python, &local, &version, error) &&
                   (!project.faults || (levers = harness_levers(project.faults, error)));
    project.python_version = version;
    project.faults = levers;
    is_done = is_done && check_project(&project, local.python, error) &&
              ossfuzz_write_files(&project, replaces, error);
    if (is_done && !text_ends_with(version, "t"))
        printf("note  The targets carry a Python with the GIL, so they cannot find free-threaded races. For "
               "those, "
               "give --python 3.14t.\n");
    target_free(&local);
    free(version);
    free(levers);
    return is_done;
}

int command_ossfuzz(int argc, char **argv) {
    struct ossfuzz_project project = {0};
    const char *python = NULL;
    bool replaces = false;
    const struct option table[] = {
        {"--jostle", "URL", "the git repository that the build takes Jostle from",
         .text = &project.repository},
        {"--python", "VERSION",
         "such as 3.14t, or an interpreter of that version (default: the image's, with the GIL)",
         .text = &python},
        {"--faults", "LIST", "the levers that the targets use", .text = &project.faults},
        {"--env", "NAME=VALUE", "a variable for the targets; may be repeated", .list = &project.env},
        {"--force", NULL, "replace files that exist", .flag = &replaces},
        {0},
    };
    const struct usage usage = {
        "ossfuzz --jostle URL [OPTIONS] FILE.py:FUNCTION...",
        "Writes .clusterfuzzlite/ and a GitHub workflow for the Python package in this folder. They build "
        "its\n"
        "extensions with instrumentation, and make each function a target for ClusterFuzzLite or OSS-Fuzz.",
        table};
    struct error error;
    int status;
    if (options_parse(&usage, argc, argv, &project.workloads, &status))
        status = set_up(project, python, replaces, &error) ? EXIT_CLEAN : usage_error("%s", error.text);
    free(project.env.items);
    return status;
}
