// A campaign's records: its counts and notes, campaign.json, and the corpus.
#include "campaign/campaign_state.h"

#include "finding/case.h"
#include "search/corpus.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <stdarg.h>

enum { MOST_NOTES = 100 };

void summary_note(struct campaign *campaign, const char *format, ...) {
    char note[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    if (json_array_size(campaign->summary.notes) < MOST_NOTES)
        json_array_append_new(campaign->summary.notes, json_text(note));
}

// Samples thin out with time, so that an hour takes no more than a few hundred.
static void sample_coverage(struct campaign *campaign, bool is_last) {
    const struct search_progress *progress = search_progress(campaign->search);
    const json_t *latest = json_array_get(campaign->coverage, json_array_size(campaign->coverage) - 1);
    double seconds = clock_seconds() - campaign->options.began;
    if (is_last || !latest || seconds > 1.05 * json_number_value(json_array_get(latest, 0)) + 0.01)
        json_array_append_new(
            campaign->coverage,
            json_pack("[fI]", seconds, (json_int_t)progress->sites + (json_int_t)progress->conflicts));
}

void summary_count_run(struct campaign *campaign, const struct driver *driver,
                       const struct outcome *outcome) {
    campaign->summary.runs++;
    losses_add(&campaign->summary.losses, &driver->channel->result.losses);
    sample_coverage(campaign, false);
    if (outcome->verdict != VERDICT_EXCUSED || !*outcome->note)
        return;
    campaign->summary.excused++;
    VEC_EACH (known, &campaign->excuses)
        if (known->note == outcome->note) {
            known->runs++;
            return;
        }
    VEC_PUSH(&campaign->excuses, (struct excuse_count){outcome->note, 1});
}

static void add_closing_notes(struct campaign *campaign) {
    const struct search_progress *progress = &campaign->summary.progress;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (campaign->summary.losses.of[limit])
            summary_note(campaign, "%llu %s.", (unsigned long long)campaign->summary.losses.of[limit],
                         limit_rows[limit].loss);
    for (enum lever lever = 0; lever < LEVER_COUNT && !json_array_size(campaign->summary.findings); lever++) {
        if (!(campaign->summary.levers & LEVER_BIT(lever)) || progress->fired[lever])
            continue;
        if (campaign->options.strategies && !progress->chances[lever])
            summary_note(campaign, "The %s lever never fired with these --strategies.", lever_name(lever));
        else
            summary_note(campaign, "The %s lever never %s: %s.", lever_name(lever),
                         progress->chances[lever] ? "fired" : "had a chance to fire",
                         progress->chances[lever] && !campaign->summary.is_exhausted
                             ? "the campaign ended first"
                             : lever_rows[lever].idle);
    }
    if (campaign->target->focus.count && !progress->focus_sites)
        summary_note(campaign,
                     "No code of --focus %s was seen to run. It takes the name of an extension module, "
                     "package or library.",
                     campaign->target->focus.items[0]);
    VEC_EACH (excuse, &campaign->excuses)
        summary_note(campaign, "%ld %s %s, which is not a finding.", excuse->runs,
                     excuse->runs == 1 ? "run" : "runs", excuse->note);
    if (campaign->unconfirmed)
        summary_note(
            campaign,
            "%ld %s not fail again in a new process, and %s dropped. If runs share a file or a port, "
            "use --jobs 1.",
            campaign->unconfirmed, campaign->unconfirmed == 1 ? "failed run did" : "failed runs did",
            campaign->unconfirmed == 1 ? "was" : "were");
}

bool summary_close(struct campaign *campaign, struct error *error) {
    const struct campaign_summary *summary = &campaign->summary;
    json_t *levers = json_object(), *findings = json_array();
    add_closing_notes(campaign);
    sample_coverage(campaign, true);
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if (summary->levers & LEVER_BIT(lever))
            json_object_set_new(levers, lever_name(lever),
                                json_pack("{sI sI}", "chances", (json_int_t)summary->progress.chances[lever],
                                          "fired", (json_int_t)summary->progress.fired[lever]));
    for (size_t i = 0; i < json_array_size(summary->findings); i++)
        json_array_append_new(
            findings,
            json_string(path_name(json_get_text(json_array_get(summary->findings, i), "case", ""))));
    json_t *record = json_pack("{si so sI sf sI so sO so sO}", "format", CAMPAIGN_FORMAT, "target",
                               target_to_json(campaign->target), "runs", (json_int_t)summary->runs, "seconds",
                               summary->seconds, "seed", (json_int_t)campaign->target->seed, "levers", levers,
                               "coverage", campaign->coverage, "findings", findings, "notes", summary->notes);
    char *path = text_format("%s/campaign.json", campaign->options.out);
    bool written = json_write(path, record, error);
    json_decref(record);
    free(path);
    return written;
}

void corpus_load(struct campaign *campaign) {
    struct corpus corpus = {0};
    if (campaign->options.corpus)
        corpus_read(&corpus, campaign->options.corpus);
    VEC_EACH (tape, &corpus.tapes)
        search_add_seed(campaign->search, &tape->plan);
    VEC_EACH (problem, &corpus.problems)
        summary_note(campaign, "A corpus file was skipped: %.900s.", *problem);
    corpus_free(&corpus);
}

void corpus_add(struct campaign *campaign, const struct plan *plan) {
    struct error problem;
    if (campaign->options.corpus && !corpus_write(campaign->options.corpus, plan, &problem)) {
        summary_note(campaign, "The corpus was not saved: %.900s.", problem.text);
        campaign->options.corpus = NULL;
    }
}
