#include "nightly/merging.h"

#include "util/files.h"
#include "util/text.h"

#include <dirent.h>
#include <unistd.h>

enum { DEEPEST_FOLDER = 4, MOST_SHARDS = 4096 };

static json_int_t number_of(const struct shard *shard, const char *key) {
    return json_get_integer(shard->progress, key, 0);
}

static void add_shard(struct merge *merge, const char *folder, const char *path) {
    struct error problem;
    struct shard shard = {.progress = json_read_versioned(path, SHARD_FORMAT, &problem)};
    bool is_whole = *shard_id(&shard) && json_is_object(json_object_get(shard.progress, "jobs")) &&
                    number_of(&shard, "shard") >= 1 &&
                    number_of(&shard, "shard") <= number_of(&shard, "shards") &&
                    number_of(&shard, "shards") <= MOST_SHARDS;
    if (shard.progress && !is_whole)
        fail(&problem, "%s is damaged: it does not say which shard it is", path);
    if (!is_whole)
        night_warn(merge->night, "%s; the shard was skipped", problem.text);
    VEC_EACH (other, &merge->shards)
        is_whole &= !text_equals(shard_id(other), shard_id(&shard)); // It was named twice.
    if (is_whole) {
        shard.folder = xstrdup(folder);
        VEC_PUSH(&merge->shards, shard);
    } else {
        json_decref(shard.progress);
    }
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
static void drop_merged(struct merge *merge, const json_t *state) {
    size_t fresh = 0;
    VEC_EACH (shard, &merge->shards)
        fresh += !state_has_merged(state, shard_id(shard));
    if (!fresh)
        return;
    fresh = 0;
    VEC_EACH (shard, &merge->shards)
        if (state_has_merged(state, shard_id(shard))) {
            free(shard->folder);
            json_decref(shard->progress);
        } else {
            merge->shards.items[fresh++] = *shard;
        }
    merge->shards.count = fresh;
}

static bool check_shard(struct merge *merge, const struct shard *shard) {
    const struct shard *first = merge->shards.items;
    const char *name;
    const json_t *record;
    bool is_finished = json_is_true(json_object_get(shard->progress, "finished"));
    if (!is_finished)
        night_warn(merge->night, "%s has not finished; run it again to resume, then merge again",
                   shard->folder);
    if (number_of(shard, "seed") != number_of(first, "seed") ||
        number_of(shard, "shards") != number_of(first, "shards"))
        night_warn(merge->night,
                   "%s and %s differ in --seed or in the N of --shard, so their work may overlap",
                   first->folder, shard->folder);
    json_object_foreach (json_object_get(shard->progress, "jobs"), name, record)
        if (!config_job(merge->night->config, name))
            night_warn(merge->night, "%s ran %s, which is not in %s; that part was skipped", shard->folder,
                       name, merge->night->config->path);
    return is_finished;
}

static bool check_set(struct merge *merge, json_int_t shards) {
    char *missing = NULL;
    for (json_int_t number = 1; number <= shards; number++) {
        bool is_here = false;
        VEC_EACH (shard, &merge->shards)
            is_here |= number_of(shard, "shard") == number && number_of(shard, "shards") == shards;
        if (!is_here)
            text_append(&missing, "%s%lld/%lld", missing ? ", " : "", number, shards);
    }
    bool is_complete = !missing;
    if (missing)
        night_warn(merge->night, "the night lacks shard %s", missing);
    free(missing);
    return is_complete;
}

bool merge_gather(struct merge *merge, char *const *paths, size_t count, const json_t *state,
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
        *is_complete &= !merge->is_preview && check_set(merge, number_of(shard, "shards"));
    return true;
}
