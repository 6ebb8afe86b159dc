// The corpus keeps the simplest tapes that reach something which no simpler one does. A tape that no shard
// traced stays.
#include "nightly/audit.h"
#include "nightly/inputs.h"
#include "nightly/libfuzzer.h"
#include "nightly/lines.h"
#include "nightly/merging.h"

#include "search/corpus.h"
#include "util/counter.h"
#include "util/files.h"
#include "util/random.h"
#include "util/text.h"

#include <unistd.h>

struct surveys {
    struct survey_record *items;
    size_t count, capacity;
};

// Adds the shard's survey, which is empty if the shard did not come as far, and passes on its notes and
// losses.
static struct survey_record *add_survey(struct merge *merge, const struct shard *shard, const struct job *job,
                                        struct surveys *surveys, struct job_result *result) {
    const struct job_progress *progress = shard_job(&shard->progress, job->name);
    struct survey_record survey = {0};
    struct error problem;
    char *path = text_format("%s/%s/survey.json", shard->folder, job->name);
    if (progress && progress->done &&
        !schema_read_file(&survey_record_schema, &survey, path, SURVEY_FORMAT, &problem))
        night_warn(merge->night, "%s; it was skipped", problem.text);
    free(path);
    words_extend(&result->notes, &survey.notes);
    losses_add(&result->tested.losses, &survey.losses);
    VEC_PUSH(surveys, survey);
    return &surveys->items[surveys->count - 1];
}

static void surveys_free(struct surveys *surveys) {
    VEC_EACH (survey, surveys)
        schema_free(&survey_record_schema, survey);
    VEC_FREE(surveys);
}

// Adds the shards' tapes to the corpus, and their lines to the coverage.
static struct surveys read_shards(struct merge *merge, const struct job *job, struct corpus *corpus,
                                  struct job_result *result) {
    struct surveys surveys = {0};
    VEC_EACH (shard, &merge->shards) {
        char *tapes = text_format("%s/%s/corpus", shard->folder, job->name);
        size_t problems = corpus->problems.count;
        struct survey_record *survey = add_survey(merge, shard, job, &surveys, result);
        lines_join(&merge->lines, &survey->lines);
        corpus_read(corpus, tapes);
        if (corpus->problems.count > problems) // It may call a tape needless because of one that is now lost.
            schema_free(&survey_record_schema, survey);
        free(tapes);
    }
    return surveys;
}

static bool is_needed(const struct surveys *surveys, const char *name, struct counter *reached) {
    bool was_traced = false, adds = false;
    VEC_EACH (survey, surveys)
        VEC_EACH (tape, &survey->tapes)
            if (text_equals(tape->name, name)) {
                was_traced = true;
                VEC_EACH (feature, &tape->features)
                    adds |= !counter_add(reached, (uint64_t)*feature);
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

static void set_counts(struct job_result *result, size_t kept, size_t dropped) {
    result->corpus = xalloc(sizeof *result->corpus);
    *result->corpus = (struct corpus_counts){(long)kept, (long)dropped};
}

// For a harness: an input stays if any shard's own merge kept it, or if none saw it.
static bool merge_inputs(struct merge *merge, const struct job *job, struct job_result *result,
                         struct error *error) {
    char *folder = store_corpus(merge->night, job);
    struct surveys surveys = {0};
    struct counter seen = {0}, needed = {0};
    bool works = true;
    VEC_EACH (shard, &merge->shards) {
        char *own = text_format("%s/%s/corpus", shard->folder, job->name);
        const struct survey_record *survey = add_survey(merge, shard, job, &surveys, result);
        works = works && inputs_copy(own, folder, error);
        VEC_EACH (input, &survey->inputs)
            counter_add(input->is_needed ? &needed : &seen, hash_text(input->name));
        free(own);
    }
    struct words names = {0};
    size_t dropped = 0;
    inputs_list(folder, &names);
    VEC_EACH (each, &names) {
        char *path = text_format("%s/%s", folder, *each);
        dropped += works && counter_get(&seen, hash_text(*each)) && !counter_get(&needed, hash_text(*each)) &&
                   unlink(path) == 0;
        free(path);
    }
    set_counts(result, names.count - dropped, dropped);
    words_free(&names);
    surveys_free(&surveys);
    counter_free(&seen);
    counter_free(&needed);
    free(folder);
    return works;
}

bool merge_corpus(struct merge *merge, const struct job *job, struct job_result *result,
                  struct error *error) {
    if (job_is_audit(job)) {
        bool works = true;
        VEC_EACH (shard, &merge->shards)
            works = works && audit_keep(merge->night, job, shard->folder, shard->progress.shard, error);
        return works;
    }
    if (job_is_harness(job))
        return merge_inputs(merge, job, result, error);
    char *folder = store_corpus(merge->night, job);
    struct corpus corpus = {0};
    corpus_read(&corpus, folder);
    VEC_EACH (path, &corpus.damaged)
        set_aside(*path);
    struct surveys surveys = read_shards(merge, job, &corpus, result);
    VEC_EACH (problem, &corpus.problems)
        night_warn(merge->night, "%s; it was skipped", *problem);

    struct counter reached = {0};
    struct words needless = {0};
    bool works = true;
    VEC_EACH (tape, &corpus.tapes)
        if (is_needed(&surveys, tape->name, &reached))
            works = works && corpus_write(folder, &tape->plan, error);
        else
            VEC_PUSH(&needless, text_format("%s/%s", folder, tape->name));
    VEC_EACH (path, &needless)
        if (works) // Only now that the tapes which replace it are stored.
            unlink(*path);
    set_counts(result, corpus.tapes.count - needless.count, needless.count);
    words_free(&needless);
    counter_free(&reached);
    corpus_free(&corpus);
    surveys_free(&surveys);
    free(folder);
    return works;
}
