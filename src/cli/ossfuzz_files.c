#include "cli/ossfuzz_files.h"

#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER ".clusterfuzzlite"
#define WORKFLOWS ".github/workflows"

// OSS-Fuzz's presubmit wants this at the top of a Dockerfile and a script.
#define LICENCE_HEADER                                                             \
    "# Licensed under the Apache License, Version 2.0 (the \"License\");\n"        \
    "# you may not use this file except in compliance with the License.\n"         \
    "# You may obtain a copy of the License at\n"                                  \
    "#\n"                                                                          \
    "#      http://www.apache.org/licenses/LICENSE-2.0\n"                          \
    "#\n"                                                                          \
    "# Unless required by applicable law or agreed to in writing, software\n"      \
    "# distributed under the License is distributed on an \"AS IS\" BASIS,\n"      \
    "# WITHOUT WARRANTIES OR CONDITIONS OF ANY KIND, either express or implied.\n" \
    "# See the License for the specific language governing permissions and\n"      \
    "# limitations under the License.\n\n"

extern const char clusterfuzzlite_workflow[];

static const char project_yaml[] = "# For OSS-Fuzz, add homepage, main_repo and primary_contact.\n"
                                   "language: c\n"
                                   "base_os_version: ubuntu-24-04\n"
                                   "fuzzing_engines:\n  - libfuzzer\n"
                                   "sanitizers:\n  - address\n  - undefined\n";

static void append_word(char **text, const char *before, const char *value) {
    char *word = text_shell_word(value);
    text_append(text, "%s%s", before, word);
    free(word);
}

static char *make_dockerfile(const struct ossfuzz_project *project) {
    char *text = xstrdup(LICENCE_HEADER "FROM gcr.io/oss-fuzz-base/base-builder:ubuntu-24-04\n"
                                        "RUN apt-get update && apt-get install -y --no-install-recommends "
                                        "ninja-build python3-dev python3-pip\n");
    append_word(&text, "RUN git clone --depth 1 -- ", project->repository);
    text_append(&text, " $SRC/jostle\n");
    if (project->python_version)
        text_append(&text,
                    "COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/\n"
                    "ENV CASE_ENVS=/opt/pythons\n"
                    "RUN $SRC/jostle/scripts/get-python %s\n",
                    project->python_version);
    text_append(&text,
                "# For OSS-Fuzz, clone your project instead, and copy build.sh from beside this file.\n"
                "COPY . $SRC/project\n"
                "WORKDIR $SRC/project\n"
                "COPY " FOLDER "/build.sh $SRC/\n");
    return text;
}

static char *make_script(const struct ossfuzz_project *project) {
    char *text =
        xstrdup("#!/usr/bin/env bash\n" LICENCE_HEADER "exec \"$SRC/jostle/oss-fuzz/build_extension.sh\"");
    if (project->python_version)
        append_word(&text, " --python ", project->python_version);
    if (project->faults)
        append_word(&text, " --faults ", project->faults);
    VEC_EACH (setting, &project->env)
        append_word(&text, " --env ", *setting);
    for (int i = 0; i < project->workloads.count; i++)
        append_word(&text, " ", project->workloads.words[i]);
    text_append(&text, "\n");
    return text;
}

bool ossfuzz_write_files(const struct ossfuzz_project *project, bool replaces, struct error *error) {
    char *dockerfile = make_dockerfile(project), *script = make_script(project);
    const struct {
        const char *path, *text;
    } files[] = {
        {FOLDER "/project.yaml", project_yaml},
        {FOLDER "/Dockerfile", dockerfile},
        {FOLDER "/build.sh", script},
        {WORKFLOWS "/jostle-clusterfuzzlite.yml", clusterfuzzlite_workflow},
    };
    bool written = true;
    for (size_t i = 0; written && !replaces && i < COUNT_OF(files); i++)
        if (access(files[i].path, F_OK) == 0)
            written = fail(error, "%s exists; --force replaces it", files[i].path);
    written = written && folder_make(FOLDER, error) && folder_make(WORKFLOWS, error);
    for (size_t i = 0; written && i < COUNT_OF(files); i++)
        if ((written = file_write(files[i].path, files[i].text, strlen(files[i].text), error)))
            printf("wrote %s\n", files[i].path);
    if (written)
        chmod(FOLDER "/build.sh", 0755);
    free(dockerfile);
    free(script);
    return written;
}
