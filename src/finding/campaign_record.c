#include "finding/campaign_record.h"

#include "util/text.h"

#include <math.h>

SCHEMA_READER(losses) {
    struct losses *losses = value;
    size_t index;
    const json_t *loss;
    json_array_foreach (json, index, loss) {
        enum limit limit = limit_named(json_get_text(loss, "limit", NULL));
        long count;
        schema_read(&schema_count, json_object_get(loss, "count"), &count);
        if (limit < LIMIT_COUNT)
            losses->of[limit] = (uint64_t)count;
    }
    return json_is_array(json);
}
SCHEMA_WRITER(losses) {
    const struct losses *losses = value;
    json_t *list = json_array();
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (losses->of[limit])
            json_array_append_new(list, json_pack("{ss sI ss}", "limit", limit_rows[limit].name, "count",
                                                  (json_int_t)(losses->of[limit] & INT64_MAX), "text",
                                                  limit_rows[limit].loss));
    return list;
}
const struct schema losses_schema = {sizeof(struct losses), read_losses, .write = write_losses};

SCHEMA_READER(sample) {
    double reached = fmin(fmax(json_number_value(json_array_get(json, 1)), 0), 1e15);
    *(struct coverage_sample *)value =
        (struct coverage_sample){json_number_value(json_array_get(json, 0)), (long)reached};
    return json_is_array(json);
}
SCHEMA_WRITER(sample) {
    const struct coverage_sample *sample = value;
    return json_pack("[fI]", sample->seconds, (json_int_t)sample->reached);
}
static const struct schema sample_schema = {sizeof(struct coverage_sample), read_sample,
                                            .write = write_sample};

// clang-format off
static const struct schema functions_schema = SCHEMA_STRUCT(struct functions_seen,
    MEMBER(struct functions_seen, "ran", ran, schema_texts),
    MEMBER(struct functions_seen, "concurrent", concurrent, schema_texts));

static const struct schema leads_schema = SCHEMA_STRUCT(struct lead_counts,
    MEMBER(struct lead_counts, "tried", tried, schema_count),
    MEMBER(struct lead_counts, "left", left, schema_count));

const struct schema tested_schema = SCHEMA_STRUCT(struct tested,
    MEMBER(struct tested, "python", python, schema_text),
    MEMBER(struct tested, "executable", executable, schema_text),
    MEMBER(struct tested, "free_threaded", is_free_threaded, schema_flag),
    MEMBER(struct tested, "gil", gil, schema_maybe),
    MEMBER(struct tested, "gil_enabled_by", gil_enabled_by, schema_text),
    MEMBER(struct tested, "functions", functions, functions_schema),
    MEMBER(struct tested, "unlocked_conflicts", unlocked_conflicts, schema_texts),
    MEMBER(struct tested, "leads", leads, leads_schema),
    MEMBER(struct tested, "losses", losses, losses_schema),
    MEMBER(struct tested, "unavailable", unavailable, schema_texts),
    MEMBER(struct tested, "nothing", nothing, schema_text));

static const struct schema excused_schema = SCHEMA_STRUCT(struct excused_failure,
    MEMBER(struct excused_failure, "rule", rule, schema_text),
    MEMBER(struct excused_failure, "signature", signature, schema_text),
    MEMBER(struct excused_failure, "message", message, schema_text),
    MEMBER(struct excused_failure, "place", place, schema_text),
    MEMBER(struct excused_failure, "runs", runs, schema_count),
    MEMBER(struct excused_failure, "case", folder, schema_text));
const struct schema excused_failures_schema = SCHEMA_LIST(excused_schema);

static const struct schema lever_use_schema = SCHEMA_STRUCT(struct lever_use,
    MEMBER(struct lever_use, "chances", chances, schema_count),
    MEMBER(struct lever_use, "fired", fired, schema_count));

static const struct schema levers_schema = SCHEMA_MAP(lever_use_schema),
                           coverage_schema = SCHEMA_LIST(sample_schema);

static const struct schema record_schema = SCHEMA_STRUCT(struct campaign_record,
    MEMBER(struct campaign_record, "target", target, target_schema),
    MEMBER(struct campaign_record, "runs", runs, schema_integer),
    MEMBER(struct campaign_record, "seconds", seconds, schema_duration),
    MEMBER(struct campaign_record, "seed", seed, schema_integer),
    MEMBER(struct campaign_record, "levers", levers, levers_schema),
    MEMBER(struct campaign_record, "coverage", coverage, coverage_schema),
    MEMBER(struct campaign_record, "findings", findings, schema_texts),
    MEMBER(struct campaign_record, "notes", notes, schema_texts),
    MEMBER(struct campaign_record, "excused", excused, excused_failures_schema),
    MEMBER(struct campaign_record, "tested", tested, tested_schema));
// clang-format on

bool campaign_record_read(struct campaign_record *record, const char *path, struct error *error) {
    return schema_read_file(&record_schema, record, path, CAMPAIGN_FORMAT, error);
}

bool campaign_record_write(const struct campaign_record *record, const char *folder, struct error *error) {
    char *path = text_format("%s/campaign.json", folder);
    bool written = schema_write_file(&record_schema, record, path, CAMPAIGN_FORMAT, error);
    free(path);
    return written;
}

void campaign_record_free(struct campaign_record *record) {
    free(record->folder);
    schema_free(&record_schema, record);
}

void campaign_record_note(struct campaign_record *record, const char *format, va_list arguments) {
    if (record->notes.count < MAX_NOTES)
        VEC_PUSH(&record->notes, text_format_list(format, arguments));
    else
        record->tested.losses.of[LIMIT_NOTES]++;
}

struct lever_use *campaign_record_lever(const struct campaign_record *record, const char *name) {
    VEC_EACH (use, &record->levers)
        if (text_equals(use->name, name))
            return use;
    return NULL;
}

bool tested_has_losses(const struct tested *tested) {
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (tested->losses.of[limit])
            return true;
    return false;
}

static void join_text(char **text, const char *other) {
    if (!*text)
        *text = xstrdup(other);
}

static void join_words(struct words *words, const struct words *others) {
    VEC_EACH (word, others)
        if (!words_hold(words, *word))
            words_add(words, *word);
}

void tested_join(struct tested *tested, const struct tested *other) {
    join_text(&tested->python, other->python);
    join_text(&tested->executable, other->executable);
    join_text(&tested->gil_enabled_by, other->gil_enabled_by);
    join_text(&tested->nothing, other->nothing);
    tested->is_free_threaded |= other->is_free_threaded;
    tested->gil =
        tested->gil > other->gil ? tested->gil : other->gil; // If it was ever on, that matters most.
    join_words(&tested->functions.ran, &other->functions.ran);
    join_words(&tested->functions.concurrent, &other->functions.concurrent);
    join_words(&tested->unlocked_conflicts, &other->unlocked_conflicts);
    join_words(&tested->unavailable, &other->unavailable);
    tested->leads.tried += other->leads.tried;
    tested->leads.left += other->leads.left;
    losses_add(&tested->losses, &other->losses);
}
