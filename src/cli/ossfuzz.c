#include "cli/commands.h"
#include "cli/options.h"
#include "util/files.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER ".clusterfuzzlite"

static const char project[] = "# For OSS-Fuzz, add homepage, main_repo and primary_contact.\n"
                              "language: c\n"
                              "base_os_version: ubuntu-24-04\n"
                              "fuzzing_engines:\n  - libfuzzer\n"
                              "sanitizers:\n  - address\n  - undefined\n";

static bool is_identifier(const char *start, const char *end) {
    for (const char *at = start; at < end; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            return false;
    return start < end && !isdigit((unsigned char)*start);
}

// The two names become a module's, a C string and the name of a target.
static bool check_workload(const char *workload, struct error *error) {
    const char *name = path_name(workload), *end = strstr(name, ".py:");
    if (!end || !is_identifier(name, end) || !is_identifier(end + 4, end + strlen(end)))
        return fail(error, "'%s' is not FILE.py:FUNCTION, with both names of letters, digits and _",
                    workload);
    char *file = text_format("%.*s", (int)(end + 3 - workload), workload);
    bool is_here = file[0] != '/' && !strstr(file, "../") && access(file, R_OK) == 0;
    if (!is_here)
        fail(error, "%s is not a file under this folder; run this at the top of your project", file);
    free(file);
    return is_here;
}

static char *make_dockerfile(const char *repository) {
    char *word = text_shell_word(repository);
    char *text = text_format(
        "FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04\n"
        "RUN apt-get update && apt-get install -y --no-install-recommends \\\n"
        "    libdw-dev libiberty-dev libjansson-dev libyaml-dev ninja-build pkg-config python3-dev "
        "python3-pip\n"
        "RUN git clone --depth 1 -- %s $SRC/jostle\n"
        "# For OSS-Fuzz, clone your project instead, and copy build.sh from beside this file.\n"
        "COPY . $SRC/project\n"
        "WORKDIR $SRC/project\n"
        "COPY " FOLDER "/build.sh $SRC/\n",
        word);
    free(word);
    return text;
}

static char *make_script(const struct operands *workloads) {
    char *text = xstrdup("#!/usr/bin/env bash\nexec \"$SRC/jostle/oss-fuzz/build_extension.sh\"");
    for (int i = 0; i < workloads->count; i++) {
        char *word = text_shell_word(workloads->words[i]);
        text_append(&text, " %s", word);
        free(word);
    }
    text_append(&text, "\n");
    return text;
}

static bool write_files(const char *repository, const struct operands *workloads, bool replaces,
                        struct error *error) {
    char *dockerfile = make_dockerfile(repository), *script = make_script(workloads);
    const char *const files[][2] = {
        {FOLDER "/project.yaml", project}, {FOLDER "/Dockerfile", dockerfile}, {FOLDER "/build.sh", script}};
    bool written = true;
    for (size_t i = 0; written && !replaces && i < COUNT_OF(files); i++)
        if (access(files[i][0], F_OK) == 0)
            written = fail(error, "%s exists; --force replaces it", files[i][0]);
    written = written && folder_make(FOLDER, error);
    for (size_t i = 0; written && i < COUNT_OF(files); i++)
        if ((written = file_write(files[i][0], files[i][1], strlen(files[i][1]), error)))
            printf("wrote %s\n", files[i][0]);
    if (written)
        chmod(FOLDER "/build.sh", 0755);
    free(dockerfile);
    free(script);
    return written;
}

int command_ossfuzz(int argc, char **argv) {
    const char *repository = NULL;
    bool replaces = false;
    const struct option table[] = {
        {"--jostle", "URL", "the git repository that the build takes Jostle from", .text = &repository},
        {"--force", NULL, "replace files that exist", .flag = &replaces},
        {0},
    };
    const struct usage usage = {
        "ossfuzz --jostle URL FILE.py:FUNCTION...",
        "Writes " FOLDER "/ for the Python package in this folder. It builds the package's extensions with\n"
        "instrumentation, and makes each function a libFuzzer target for ClusterFuzzLite or OSS-Fuzz.",
        table};
    struct operands operands;
    struct error error;
    int status;
    if (!options_parse(&usage, argc, argv, &operands, &status))
        return status;
    if (!operands.count || operands.rest_count || !repository || !*repository || strpbrk(repository, "\r\n"))
        return usage_error(
            "ossfuzz takes --jostle URL and at least one FILE.py:FUNCTION; see jostle ossfuzz --help");
    if (access("pyproject.toml", R_OK) != 0 && access("setup.py", R_OK) != 0)
        return usage_error(
            "there is no pyproject.toml or setup.py here; run this at the top of your project");
    for (int i = 0; i < operands.count; i++)
        if (!check_workload(operands.words[i], &error))
            return usage_error("%s", error.text);
    return write_files(repository, &operands, replaces, &error) ? EXIT_CLEAN : usage_error("%s", error.text);
}
