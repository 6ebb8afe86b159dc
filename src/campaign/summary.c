// A campaign's records: its counts and notes, campaign.json, and the corpus.
#include "campaign/campaign_state.h"

#include "search/corpus.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/text.h"

#include <stdarg.h>

void summary_count_loss(struct campaign *campaign, enum limit limit, uint64_t count) {
    campaign->summary.record.tested.losses.of[limit] += count;
}

void summary_note(struct campaign *campaign, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    campaign_record_note(&campaign->summary.record, format, arguments);
    va_end(arguments);
}

void summary_unavailable(struct campaign *campaign, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *note = text_format_list(format, arguments);
    va_end(arguments);
    summary_note(campaign, "%s", note);
    VEC_PUSH(&campaign->summary.record.tested.unavailable, note);
}

// Samples thin out with time, so that an hour takes no more than a few hundred.
static void sample_coverage(struct campaign *campaign, bool is_last) {
    const struct search_progress *progress = search_progress(campaign->search);
    struct campaign_record *record = &campaign->summary.record;
    double seconds = clock_seconds() - campaign->options.began;
    if (is_last || !record->coverage.count ||
        seconds > 1.05 * record->coverage.items[record->coverage.count - 1].seconds + 0.01)
        VEC_PUSH(&record->coverage,
                 (struct coverage_sample){seconds, (long)(progress->sites + progress->conflicts)});
}

void summary_tested_nothing(struct campaign *campaign, const char *reason, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, reason);
    vsnprintf(text, sizeof text, reason, arguments);
    va_end(arguments);
    if (!campaign->summary.record.tested.nothing)
        campaign->summary.record.tested.nothing = xstrdup(text);
}

void summary_count_run(struct campaign *campaign, const struct driver *driver, enum verdict verdict) {
    campaign->summary.record.runs++;
    if (verdict != VERDICT_EXCUSED) // What a run that a fault sent into an endless loop dropped is of no use.
        losses_add(&campaign->summary.record.tested.losses, &driver->channel->result.losses);
    tested_take_interpreter(campaign, &driver->channel->abilities);
    tested_take_conflicts(campaign, driver->channel);
    sample_coverage(campaign, false);
}

// A choice for the run as a whole, such as a last collection, does not make up for those in the middle of it.
static bool has_fired_a_lever(const struct search_progress *progress) {
    bool any_fired = false, had_step = false, fired_at_step = false;
    for (enum choice_kind kind = CHOICE_NONE + 1; kind < (enum choice_kind)CHOICE_KIND_COUNT; kind++) {
        enum lever lever = choice_lever(kind);
        if (!choice_kind_name(kind) || lever == LEVER_NONE)
            continue;
        any_fired |= progress->fired[lever];
        had_step |= choice_kind_has(kind, CHOICE_AT_STEP) && progress->chances[lever];
        fired_at_step |= choice_kind_has(kind, CHOICE_AT_STEP) && progress->fired[lever];
    }
    return had_step ? fired_at_step : any_fired;
}

static void conclude(struct campaign *campaign) {
    struct campaign_summary *summary = &campaign->summary;
    struct tested *tested = &summary->record.tested;
    if (summary->is_out_of_time && !summary->findings.count && !has_fired_a_lever(&summary->progress) &&
        tested->leads.left)
        summary_tested_nothing(campaign,
                               "the time ran out after %ld %s, before any lever could fire. Give it a longer "
                               "--time, or a smaller scenario",
                               summary->record.runs, summary->record.runs == 1 ? "run" : "runs");
    if (tested->nothing && summary->findings.count) {
        summary_note(campaign, "The search ended early: %s.", tested->nothing);
        free(tested->nothing);
        tested->nothing = NULL;
    }
    summary->is_complete = summary->is_exhausted && !tested->leads.left && !tested_has_losses(tested);
}

// The user's own come first, each kind in the order in which it was found.
static void put_cpython_last(struct findings *findings) {
    struct findings sorted = {0};
    for (int is_cpython = 0; is_cpython < 2; is_cpython++)
        VEC_EACH (finding, findings)
            if (((*finding)->blame.owner == OWNER_CPYTHON) == is_cpython)
                VEC_PUSH(&sorted, *finding);
    VEC_FREE(findings);
    *findings = sorted;
}

static void add_closing_notes(struct campaign *campaign) {
    const struct search_progress *progress = &campaign->summary.progress;
    for (enum lever lever = 0; lever < LEVER_COUNT && !campaign->summary.findings.count; lever++) {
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
    if (campaign->target->focus.count && !progress->focus_sites && !campaign->functions.count)
        summary_note(campaign,
                     "No code of --focus %s was seen to run. It takes the name of an extension module, "
                     "package or library.",
                     campaign->target->focus.items[0]);
    for (size_t i = 0; campaign->options.notes && i < campaign->options.notes->count; i++)
        summary_note(campaign, "%s", campaign->options.notes->items[i]);
    excused_add_notes(campaign);
    if (campaign->summary.unconfirmed)
        summary_note(
            campaign,
            "%ld %s not fail again in a new process, and %s dropped. If runs share a file or a port, "
            "use --jobs 1.",
            campaign->summary.unconfirmed,
            campaign->summary.unconfirmed == 1 ? "failed run did" : "failed runs did",
            campaign->summary.unconfirmed == 1 ? "was" : "were");
}

bool summary_close(struct campaign *campaign, struct error *error) {
    const struct campaign_summary *summary = &campaign->summary;
    struct campaign_record *record = &campaign->summary.record;
    tested_finish(campaign);
    conclude(campaign);
    put_cpython_last(&campaign->summary.findings);
    add_closing_notes(campaign);
    sample_coverage(campaign, true);
    target_copy(&record->target, campaign->target);
    record->seed = (long)campaign->target->seed;
    for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
        if (summary->levers & LEVER_BIT(lever))
            VEC_PUSH(&record->levers,
                     (struct lever_use){xstrdup(lever_name(lever)), (long)summary->progress.chances[lever],
                                        (long)summary->progress.fired[lever]});
    VEC_EACH (finding, &summary->findings)
        words_add(&record->findings, path_name((*finding)->folder));
    return campaign_record_write(record, campaign->options.out, error);
}

json_t *campaign_summary_to_json(const struct campaign_summary *summary) {
    const struct campaign_record *record = &summary->record;
    return json_pack("{sI sf sI sb so so so so}", "runs", (json_int_t)record->runs, "seconds",
                     record->seconds, "seed", (json_int_t)record->seed, "exhausted", summary->is_complete,
                     "findings", findings_to_json(&summary->findings), "notes",
                     schema_write(&schema_texts, &record->notes), "tested",
                     schema_write(&tested_schema, &record->tested), "excused",
                     schema_write(&excused_failures_schema, &record->excused));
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
