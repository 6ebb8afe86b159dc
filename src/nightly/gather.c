#include "nightly/merging.h"

#include "util/files.h"
#include "util/text.h"

#include <dirent.h>
#include <unistd.h>

enum { DEEPEST_FOLDER = 4, MOST_SHARDS = 4096 };

static void add_shard(struct merge *merge, const char *folder, const char *path) {
    struct error problem;
    struct shard_progress progress;
    bool is_read = schema_read_file(&shard_progress_schema, &progress, path, SHARD_FORMAT, &problem);
    bool is_whole = progress.id && *progress.id && progress.shard >= 1 && progress.shard <= progress.shards &&
                    progress.shards <= MOST_SHARDS;
    if (is_read && !is_whole)
        fail(&problem, "%s is damaged: it does not say which shard it is", path);
    if (!is_whole)
        night_warn(merge->night, "%s; the shard was skipped", problem.text);
    VEC_EACH (other, &merge->shards)
        is_whole &= !text_equals(progress.id, other->progress.id); // It was named twice.
    if (is_whole)
        VEC_PUSH(&merge->shards, (struct shard){xstrdup(folder), progress});
    else
        schema_free(&shard_progress_schema, &progress);
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void find_shards(struct merge *merge, const char *folder, int depth) {
    char *path = text_format("%s/shard.json", folder);
    struct dirent **entries = NULL;
    bool is_shard = access(path, F_OK) == 0;
    if (is_shard)
        add_shard(merge, folder, path);
    int count = is_shard || depth == DEEPEST_FOLDER ? 0 : scandir(folder, &entries, is_visible, versionsort);
    for (int i = 0; i < count; i++) {
        char *inner =
            text_format("%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", entries[i]->d_name);
        find_shards(merge, inner, depth + 1);
        free(inner);
        free(entries[i]);
    }
    free((void *)entries);
    free(path);
}

// Shards of an earlier night may lie beside tonight's.
static void drop_merged(struct merge *merge, const struct night_state *state) {
    size_t fresh = 0;
    VEC_EACH (shard, &merge->shards)
        fresh += !words_hold(&state->merged, shard->progress.id);
    if (!fresh)
        return;
    fresh = 0;
    VEC_EACH (shard, &merge->shards)
        if (words_hold(&state->merged, shard->progress.id)) {
            free(shard->folder);
            schema_free(&shard_progress_schema, &shard->progress);
        } else {
            merge->shards.items[fresh++] = *shard;
        }
    merge->shards.count = fresh;
}

static bool check_shard(struct merge *merge, const struct shard *shard) {
    const struct shard *first = merge->shards.items;
    bool is_finished = shard->progress.finished;
    if (!is_finished)
        night_warn(merge->night, "%s has not finished; run it again to resume, then merge again",
                   shard->folder);
    if (shard->progress.seed != first->progress.seed || shard->progress.shards != first->progress.shards)
        night_warn(merge->night,
                   "%s and %s differ in --seed or in the N of --shard, so their work may overlap",
                   first->folder, shard->folder);
    VEC_EACH (job, &shard->progress.jobs)
        if (!config_job(merge->night->config, job->name))
            night_warn(merge->night, "%s ran %s, which is not in %s; that part was skipped", shard->folder,
                       job->name, merge->night->config->path);
    return is_finished;
}

static bool check_set(struct merge *merge, long shards) {
    char *missing = NULL;
    for (long number = 1; number <= shards; number++) {
        bool is_here = false;
        VEC_EACH (shard, &merge->shards)
            is_here |= shard->progress.shard == number && shard->progress.shards == shards;
        if (!is_here)
            text_append(&missing, "%s%ld/%ld", missing ? ", " : "", number, shards);
    }
    bool is_complete = !missing;
    if (missing)
        night_warn(merge->night, "the night lacks shard %s", missing);
    free(missing);
    return is_complete;
}

bool merge_gather(struct merge *merge, char *const *paths, size_t count, const struct night_state *state,
                  bool *is_complete, struct error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!folder_exists(paths[i]))
            night_warn(merge->night, "%s is not a folder; it was skipped", paths[i]);
        find_shards(merge, paths[i], 0);
    }
    drop_merged(merge, state);
    if (!merge->shards.count)
        return fail(error,
                    "there is no shard to merge; name folders that `jostle nightly --shard I/N` wrote");
    *is_complete = true;
    VEC_EACH (shard, &merge->shards)
        *is_complete &= check_shard(merge, shard);
    VEC_EACH (shard, &merge->shards)
        *is_complete &= !merge->is_preview && check_set(merge, shard->progress.shards);
    return true;
}
