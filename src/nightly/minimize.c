// The corpus keeps the simplest tapes that reach something which no simpler one does. A tape that no shard
// traced stays.
#include "nightly/inputs.h"
#include "nightly/libfuzzer.h"
#include "nightly/lines.h"
#include "nightly/merging.h"

#include "search/corpus.h"
#include "util/counter.h"
#include "util/files.h"
#include "util/text.h"

#include <unistd.h>

// A new reference, or NULL if the shard did not come as far.
static json_t *read_survey(struct merge *merge, const struct shard *shard, const struct job *job) {
    if (!json_is_true(json_object_get(shard_record(shard, job), "done")))
        return NULL;
    struct error problem;
    char *path = text_format("%s/%s/survey.json", shard->folder, job->name);
    json_t *survey = json_read_versioned(path, SURVEY_FORMAT, &problem);
    if (!survey)
        night_warn(merge->night, "%s; it was skipped", problem.text);
    free(path);
    return survey;
}

// Adds the shards' tapes to the corpus, and returns a new array of their surveys.
static json_t *read_shards(struct merge *merge, const struct job *job, struct corpus *corpus) {
    json_t *surveys = json_array();
    VEC_EACH (shard, &merge->shards) {
        char *tapes = text_format("%s/%s/corpus", shard->folder, job->name);
        size_t problems = corpus->problems.count;
        json_t *survey = read_survey(merge, shard, job);
        corpus_read(corpus, tapes);
        if (corpus->problems.count > problems) // It may call a tape needless because of one that is now lost.
            json_object_del(survey, "tapes");
        if (survey)
            json_array_append_new(surveys, survey);
        free(tapes);
    }
    return surveys;
}

static bool is_needed(const json_t *surveys, const char *name, struct counter *reached) {
    bool was_traced = false, adds = false;
    for (size_t i = 0; i < json_array_size(surveys); i++) {
        const json_t *features = json_object_get(json_object_get(json_array_get(surveys, i), "tapes"), name);
        was_traced |= json_is_array(features);
        for (size_t at = 0; at < json_array_size(features); at++)
            adds |= !counter_add(reached, (uint64_t)json_integer_value(json_array_get(features, at)));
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

static void set_counts(json_t *summary, size_t kept, size_t dropped) {
    json_object_set_new(summary, "corpus",
                        json_pack("{sI sI}", "kept", (json_int_t)kept, "dropped", (json_int_t)dropped));
}

// For a harness: an input stays if any shard's own merge kept it, or if none saw it.
static bool merge_inputs(struct merge *merge, const struct job *job, json_t *summary, json_t *notes,
                         struct error *error) {
    char *folder = store_corpus(merge->night, job);
    json_t *verdicts = json_object(), *verdict;
    const char *name;
    bool works = true;
    VEC_EACH (shard, &merge->shards) {
        char *own = text_format("%s/%s/corpus", shard->folder, job->name);
        json_t *survey = read_survey(merge, shard, job);
        works = works && inputs_copy(own, folder, error);
        json_object_foreach (json_object_get(survey, "inputs"), name, verdict)
            if (!json_is_true(json_object_get(verdicts, name)))
                json_object_set(verdicts, name, verdict);
        json_array_extend(notes, json_object_get(survey, "notes"));
        json_decref(survey);
        free(own);
    }
    struct words names = {0};
    size_t dropped = 0;
    inputs_list(folder, &names);
    VEC_EACH (each, &names) {
        char *path = text_format("%s/%s", folder, *each);
        dropped += works && json_is_false(json_object_get(verdicts, *each)) && unlink(path) == 0;
        free(path);
    }
    set_counts(summary, names.count - dropped, dropped);
    words_free(&names);
    json_decref(verdicts);
    free(folder);
    return works;
}

bool merge_corpus(struct merge *merge, const struct job *job, json_t *summary, json_t *notes,
                  struct error *error) {
    if (job_is_harness(job))
        return merge_inputs(merge, job, summary, notes, error);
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

    struct counter reached = {0};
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
    set_counts(summary, corpus.tapes.count - needless.count, needless.count);
    words_free(&needless);
    counter_free(&reached);
    corpus_free(&corpus);
    json_decref(surveys);
    free(folder);
    return works;
}
