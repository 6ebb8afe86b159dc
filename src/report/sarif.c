// SARIF 2.1.0, within what GitHub's code scanning requires and accepts: a rule for each kind, and a result
// for each signature.
#include "finding/case.h"
#include "model/kinds.h"
#include "report/escape.h"
#include "report/formats.h"
#include "report/sarif_location.h"
#include "report/sections.h"
#include "report/source.h"
#include "report/stack_view.h"
#include "report/tested.h"
#include "report/wording.h"
#include "util/json.h"
#include "util/random.h"
#include "util/text.h"

#include <ctype.h>
#include <inttypes.h>

enum { MOST_RESULTS = 25000, MOST_STEPS = 100, LONGEST_RULE_ID = 100 };

struct sarif {
    char *root;
    bool has_baseline; // SARIF wants a baseline state on every result or on none.
    json_t *rules, *rule_indexes, *results, *notifications;
};

static char *rule_id_of(const char *kind) {
    char *id = text_format("%.*s", LONGEST_RULE_ID, *kind ? kind : "failure");
    for (char *at = id; *at; at++)
        if (!isalnum((unsigned char)*at) && *at != '_')
            *at = '-';
    return id;
}

static json_t *make_rule(const char *id) {
    const struct kind_row *help = &kind_rows[kind_named(id)];
    char *description = text_format("%s %s", help->meaning, help->advice);
    char *how =
        text_format("%s To see it happen, run jostle replay on the case folder that the result names; "
                    "jostle explain prints every thread's stack.",
                    description);
    json_t *tags = json_pack("[s]", "reliability");
    if (help->cwe)
        json_array_append_new(tags, json_sprintf("external/cwe/cwe-%d", help->cwe));
    json_t *rule = json_pack("{ss s{ss} s{ss} s{ss} s{ss} s{so}}", "id", id, "shortDescription", "text",
                             help->meaning, "fullDescription", "text", description, "help", "text", how,
                             "defaultConfiguration", "level", "error", "properties", "tags", tags);
    free(description);
    free(how);
    return rule;
}

static json_int_t rule_index(struct sarif *sarif, const char *id) {
    if (!json_object_get(sarif->rule_indexes, id)) {
        json_object_set_new(sarif->rule_indexes, id, json_integer((json_int_t)json_array_size(sarif->rules)));
        json_array_append_new(sarif->rules, make_rule(id));
    }
    return json_get_integer(sarif->rule_indexes, id, 0);
}

static json_t *result_message(const struct summary *summary) {
    const char *lines[][2] = {
        {"", summary->message},
        {"Status: ", summary->status},
        {"Needs: ", summary->needs},
        {"Blame: ", summary->blame},
        {"Replay: ", summary->stress_only ? STRESS_ONLY_WARNING : summary->replay},
    };
    char *text = text_format("%s.", summary->headline);
    for (size_t index = 0; index < COUNT_OF(lines); index++)
        if (lines[index][1])
            text_append(&text, "\n%s%s", lines[index][0], lines[index][1]);
    json_t *message = sarif_message(text);
    free(text);
    return message;
}

// One flow for all threads: the interleaving is the point, and viewers show separate flows apart.
static json_t *code_flows(const struct sarif *sarif, const struct finding *finding,
                          const struct summary *summary, const json_t *primary) {
    json_t *steps = json_array();
    size_t count = summary->story.count;
    for (size_t index = count > MOST_STEPS ? count - MOST_STEPS : 0; index < count; index++) {
        const struct story_row *row = &summary->story.items[index];
        bool native = (row->native_frame && row->native_frame->file) || !row->python_frame;
        json_t *location =
            sarif_location(finding, native ? row->native_frame : row->python_frame, sarif->root);
        if (!json_object_get(location, "physicalLocation"))
            json_object_set(location, "physicalLocation", json_object_get(primary, "physicalLocation"));
        char *text = text_format("%s%s%s %s", thread_name(row->thread).text, *row->function ? " in " : "",
                                 row->function, row->text);
        json_object_set_new(location, "message", sarif_message(text));
        json_array_append_new(steps,
                              json_pack("{sosI}", "location", location, "executionOrder", (json_int_t)index));
        free(text);
    }
    char *cut =
        count > MOST_STEPS ? text_format("%zu earlier steps are left out.", count - MOST_STEPS) : NULL;
    json_t *flows = json_pack("[{s[{so}] so*}]", "threadFlows", "locations", steps, "message",
                              cut ? sarif_message(cut) : NULL);
    free(cut);
    return flows;
}

static void append_frames(const struct sarif *sarif, const struct finding *finding, const struct stack *stack,
                          json_t *frames) {
    struct stack_view view;
    stack_view_make(stack, REPORT_BRIEF, &view);
    VEC_EACH (row, &view.rows) {
        if (!row->frame)
            continue;
        json_array_append_new(frames, json_pack("{soso*}", "location",
                                                sarif_location(finding, row->frame, sarif->root), "module",
                                                row->frame->module ? json_text(row->frame->module) : NULL));
    }
    stack_view_free(&view);
}

static json_t *stacks_of(const struct sarif *sarif, const struct finding *finding) {
    json_t *stacks = json_array();
    struct sections sections;
    sections_make(finding, REPORT_BRIEF, &sections);
    VEC_EACH (section, &sections) {
        json_t *frames = json_array();
        append_frames(sarif, finding, &section->at->native, frames);
        append_frames(sarif, finding, &section->at->python, frames);
        json_t *stack = json_pack("{soso}", "message", sarif_message(section->title), "frames", frames);
        bool repeated = false; // The schema wants them distinct.
        for (size_t index = 0; index < json_array_size(stacks); index++)
            repeated |= json_equal(stack, json_array_get(stacks, index));
        if (!repeated && json_array_size(frames))
            json_array_append(stacks, stack);
        json_decref(stack);
    }
    sections_free(&sections);
    return stacks;
}

static void add_result(struct sarif *sarif, const struct group *group, const struct summary *summary) {
    const struct finding *finding = group->cases.items[0];
    char *id = rule_id_of(finding->kind.name);
    json_t *primary = sarif_primary_location(finding, summary->frame, sarif->root);
    json_t *result = json_pack("{ss sI ss so s[o] sI so}", "ruleId", id, "ruleIndex", rule_index(sarif, id),
                               "level", summary->stress_only ? "warning" : "error", "message",
                               result_message(summary), "locations", primary, "occurrenceCount",
                               (json_int_t)group->cases.count, "stacks", stacks_of(sarif, finding));
    // GitHub reads only this fingerprint. Made from the signature, it keeps an alert while lines move.
    char *key = case_key(finding);
    json_object_set_new(
        result, "partialFingerprints",
        json_pack("{so}", "primaryLocationLineHash", json_sprintf("%016" PRIx64 ":1", hash_text(key))));
    free(key);
    if (summary->story.count)
        json_object_set_new(result, "codeFlows", code_flows(sarif, finding, summary, primary));
    if (sarif->has_baseline)
        json_object_set_new(result, "baselineState",
                            json_string(group->status == STATUS_NEW ? "new" : "unchanged"));
    if (group->status == STATUS_SUPPRESSED)
        json_object_set_new(result, "suppressions",
                            json_pack("[{ssss*}]", "kind", "external", "justification", finding->reason));
    json_object_set_new(result, "properties",
                        json_pack("{ss ss so sb so* ss*}", "signature", group->signature, "target",
                                  target_label(&finding->target), "case", json_text(finding->folder),
                                  "replayable", !summary->stress_only, "faults",
                                  finding->faults.are_known ? levers_to_json(finding->faults.levers) : NULL,
                                  "status", status_name(finding->status)));
    json_array_append_new(sarif->results, result);
    free(id);
}

// Takes `text`.
static void notify(struct sarif *sarif, const char *level, char *text) {
    json_array_append_new(sarif->notifications,
                          json_pack("{ssso}", "level", level, "message", sarif_message(text)));
    free(text);
}

static void add_groups(struct sarif *sarif, const struct groups *groups) {
    size_t left_out = 0;
    VEC_EACH (group, groups)
        sarif->has_baseline &= group->status != STATUS_NONE;
    VEC_EACH (group, groups) {
        struct summary summary;
        summary_make(group->cases.items[0], &summary);
        // Code scanning closes an alert only when its result is gone.
        if (group->status == STATUS_FIXED)
            notify(sarif, "note", text_format("%s is %s", summary.headline, summary.status));
        else if (json_array_size(sarif->results) < MOST_RESULTS)
            add_result(sarif, group, &summary);
        else
            left_out++;
        summary_free(&summary);
    }
    if (left_out)
        notify(sarif, "warning",
               text_format("%zu findings past the first %d are left out", left_out, MOST_RESULTS));
}

// False when a campaign tested nothing.
static bool add_campaigns(struct sarif *sarif, const struct report *report) {
    bool all_ran = true;
    VEC_EACH (campaign, &report->campaigns) {
        const char *label = target_label(&campaign->target);
        if (why_untested(campaign)) {
            notify(sarif, "error",
                   text_format("%s: %s, so it tested nothing", label, why_untested(campaign)));
            all_ran = false;
        }
        VEC_EACH (note, &campaign->notes)
            notify(sarif, "note", text_format("%s: %s", label, *note));
    }
    return all_ran;
}

void sarif_write(FILE *out, const struct report *report, const struct groups *groups) {
    struct sarif sarif = {
        .root = source_root_find(report->source_root),
        .has_baseline = true,
        .rules = json_array(),
        .rule_indexes = json_object(),
        .results = json_array(),
        .notifications = json_array(),
    };
    VEC_EACH (warning, &report->warnings)
        notify(&sarif, "warning", text_format("skipped: %s", *warning));
    add_groups(&sarif, groups);
    bool all_ran = add_campaigns(&sarif, report);

    char *root_uri = sarif_uri(sarif.root);
    json_t *run = json_pack("{s{s{ss ss so}} s[{sb so}] s{s{ss+}} ss so}", "tool", "driver", "name", "Jostle",
                            "semanticVersion", JOSTLE_VERSION, "rules", sarif.rules, "invocations",
                            "executionSuccessful", all_ran, "toolExecutionNotifications", sarif.notifications,
                            "originalUriBaseIds", "%SRCROOT%", "uri", root_uri,
                            text_ends_with(root_uri, "/") ? "" : "/", "columnKind", "unicodeCodePoints",
                            "results", sarif.results);
    json_t *log = json_pack("{ss ss s[o]}", "$schema", "https://json.schemastore.org/sarif-2.1.0.json",
                            "version", "2.1.0", "runs", run);
    json_dumpf(log, out, JSON_INDENT(1));
    fputc('\n', out);
    json_decref(log);
    json_decref(sarif.rule_indexes);
    free(root_uri);
    free(sarif.root);
}
