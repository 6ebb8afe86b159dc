// The corpus keeps the simplest tapes that reach something which no simpler one does. A tape that no shard
// traced stays.
#include "nightly/lines.h"
#include "nightly/merging.h"

#include "search/corpus.h"
#include "search/tally.h"
#include "util/files.h"
#include "util/text.h"

#include <unistd.h>

// A new array of the job's surveys.
static json_t *read_shards(struct merge *merge, const struct job *job, struct corpus *corpus) {
    json_t *surveys = json_array();
    VEC_EACH (shard, &merge->shards) {
        char *tapes = text_format("%s/%s/corpus", shard->folder, job->name),
             *path = text_format("%s/%s/survey.json", shard->folder, job->name);
        struct corpus own = {0};
        struct error problem;
        corpus_read(&own, tapes);
        bool is_due = json_is_true(json_object_get(shard_record(shard, job), "done"));
        json_t *survey = is_due ? json_read_versioned(path, SURVEY_FORMAT, &problem) : NULL;
        if (is_due && !survey)
            night_warn(merge->night, "%s; it was skipped", problem.text);
        if (survey && own.problems.count) // It may call a tape needless because of one that is now lost.
            json_object_del(survey, "tapes");
        if (survey)
            json_array_append_new(surveys, survey);
        corpus_free(&own);
        corpus_read(corpus, tapes);
        free(tapes);
        free(path);
    }
    return surveys;
}

static bool is_needed(const json_t *surveys, const char *name, struct tally *reached) {
    bool was_traced = false, adds = false;
    for (size_t i = 0; i < json_array_size(surveys); i++) {
        const json_t *features = json_object_get(json_object_get(json_array_get(surveys, i), "tapes"), name);
        was_traced |= json_is_array(features);
        for (size_t at = 0; at < json_array_size(features); at++)
            adds |= !tally_add(reached, (uint64_t)json_integer_value(json_array_get(features, at)));
    }
    return adds || !was_traced;
}

// Under a hidden name it is still there to look at, but is not warned of on every night.
static void set_aside(const char *path) {
    const char *name = path_name(path);
    char *hidden = text_format("%.*s.%s.damaged", (int)(name - path), path, name);
    rename(path, hidden);
    free(hidden);
}

bool merge_corpus(struct merge *merge, const struct job *job, json_t *summary, json_t *notes,
                  struct error *error) {
    char *folder = store_corpus(merge->night, job);
    struct corpus corpus = {0};
    corpus_read(&corpus, folder);
    VEC_EACH (path, &corpus.damaged)
        set_aside(*path);
    json_t *surveys = read_shards(merge, job, &corpus), *survey;
    size_t index;
    VEC_EACH (problem, &corpus.problems)
        night_warn(merge->night, "%s; it was skipped", *problem);
    json_array_foreach (surveys, index, survey) {
        lines_join(merge->lines, json_object_get(survey, "lines"));
        json_array_extend(notes, json_object_get(survey, "notes"));
    }

    struct tally reached = {0};
    struct words needless = {0};
    bool works = true;
    VEC_EACH (tape, &corpus.tapes)
        if (is_needed(surveys, tape->name, &reached))
            works = works && corpus_write(folder, &tape->plan, error);
        else
            VEC_PUSH(&needless, text_format("%s/%s", folder, tape->name));
    VEC_EACH (path, &needless)
        if (works) // Only now that the tapes which replace it are stored.
            unlink(*path);
    json_object_set_new(summary, "corpus",
                        json_pack("{sI sI}", "kept", (json_int_t)(corpus.tapes.count - needless.count),
                                  "dropped", (json_int_t)needless.count));
    words_free(&needless);
    tally_free(&reached);
    corpus_free(&corpus);
    json_decref(surveys);
    free(folder);
    return works;
}
