#include "campaign/causes.h"

#include "finding/case.h"
#include "finding/cause.h"
#include "util/text.h"

enum {
    MOST_ATTEMPTS = 4, // to confirm one failure
    MOST_REVISITS = 3, // of a failure that has a finding, when other code's fault or pause brings it about
};
// Several counts share the campaign's counter.
enum count { COUNT_ATTEMPTS, COUNT_SETTLED, COUNT_REVISITS };

static uint64_t key_of(const char *signature, const char *statement, uint64_t count) {
    return hash_pair(hash_pair(hash_text(signature), statement_hash(statement)), count);
}

// Where the run's allocation failed, or where it was stopped inside an extension. 0 for neither.
static uint64_t origin_of(const struct plan *plan, const struct channel *channel) {
    uint64_t origin = 0;
    for (uint32_t i = 0; i < channel->result.applied_count && i < MAX_CHOICES; i++) {
        const struct applied *applied = &channel->applied[i];
        const struct choice *choice =
            applied->index < plan->choices.count ? &plan->choices.items[applied->index] : NULL;
        if (choice && choice->kind == CHOICE_ALLOC)
            origin = hash_word(applied->site);
        else if (choice && choice->kind == CHOICE_PAUSE && choice->pc.module &&
                 choice->pc.module != channel->abilities.interpreter_module)
            origin = hash_pair(choice->pc.module, choice->pc.offset);
    }
    return origin;
}

bool causes_may_be_new(struct campaign *campaign, const struct outcome *outcome, const struct plan *plan,
                       const struct channel *channel) {
    struct counter *counts = &campaign->attempts;
    const char *signature = outcome->signature, *statement = outcome->statement;
    uint64_t origin = origin_of(plan, channel);
    bool is_new_origin = origin && !counter_add(counts, key_of(signature, statement, origin));
    if (!counter_get(counts, key_of(signature, statement, COUNT_SETTLED)))
        return counter_add(counts, key_of(signature, statement, COUNT_ATTEMPTS)) < MOST_ATTEMPTS;
    if (!is_new_origin)
        return false;
    bool is_allowed = counter_add(counts, key_of(signature, statement, COUNT_REVISITS)) < MOST_REVISITS;
    summary_count_loss(campaign, LIMIT_REVISITS, !is_allowed);
    return is_allowed;
}

void causes_settle(struct campaign *campaign, const char *signature, const char *statement) {
    counter_add(&campaign->attempts, key_of(signature, statement, COUNT_SETTLED));
}

bool causes_are_known(const struct campaign *campaign) {
    const struct findings *known = campaign->options.loans.known;
    return campaign->summary.findings.count || (known && known->count);
}

bool causes_absorb(struct campaign *campaign, const struct finding *finding) {
    const struct campaign_options *options = &campaign->options;
    struct finding *own = findings_with_cause(&campaign->summary.findings, finding);
    struct finding *known = own                    ? own
                            : options->loans.known ? findings_with_cause(options->loans.known, finding)
                                                   : NULL;
    struct error error;
    if (!known)
        return false;
    size_t forms = known->forms.count;
    if (cause_add_form(known, finding) && known->folder && !case_add_form(known->folder, finding, &error))
        summary_note(campaign, "Another form of a finding was not saved: %.900s.", error.text);
    if (own && known->forms.count > forms)
        summary_note(campaign, "The bug in %s also shows as: %s.", known->folder, finding->signature);
    if (!own && options->loans.on_known)
        options->loans.on_known(known, options->context);
    return true;
}
