#include "audit/report.h"

#include "report/escape.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>

const char *sharing_text(enum sharing_kind sharing) {
    return (const char *const[]){"no shared object", "one object that is only read",
                                 "one object that is changed"}[sharing];
}

char *audit_finding_text(const struct audit_finding *finding) {
    const struct words *calls = &finding->calls;
    if (calls->count < 2)
        return text_format("%s, alone", calls->count ? calls->items[0] : "a call");
    return text_format("%s with %s; %s", calls->items[0], calls->items[1], sharing_text(finding->sharing));
}

char *verdict_text(const struct verdict_cell *cell) {
    if (cell->mark == MARK_NOTHING)
        return cell->schedules ? text_format("nothing seen in %ld schedule%s", cell->schedules,
                                             cell->schedules == 1 ? "" : "s")
                               : xstrdup("called, with no conflict tried");
    return text_format("%s%s", (const char *const[]){"", "racy", "wrong answer", "crashes"}[cell->mark],
                       cell->mark == MARK_RACY || cell->is_confirmed ? "" : " (unconfirmed)");
}

static bool was_never_called(const struct callable *callable) {
    return !callable->was_called && !callable->verdict.schedules && callable->verdict.mark == MARK_NOTHING;
}

char *callable_verdict_text(const struct callable *callable) {
    return was_never_called(callable) ? xstrdup(callable->has_raised ? "only raised" : "never called")
                                      : verdict_text(&callable->verdict);
}

const char *callable_detail(const struct audit_summary *summary, const struct callable *callable) {
    if (!was_never_called(callable))
        return callable->verdict.mark ? callable->verdict.detail : NULL;
    return callable->why_not_called ? callable->why_not_called
           : summary->is_learning   ? "learning had not come to it"
                                    : "no object of its type could be made";
}

bool callable_is_shown(const struct callable *callable) {
    return callable->is_listed &&
           (callable->is_native || callable->verdict.schedules || callable->verdict.mark);
}

char *audit_reach_text(const struct audit_summary *summary) {
    struct table_counts counts = table_count(&summary->table);
    char *text = text_format("%ld of %ld native callables (%ld%%)", counts.called, counts.native,
                             counts.native ? 100 * counts.called / counts.native : 0);
    if (counts.only_raised)
        text_append(&text, ", and %ld more that only raised", counts.only_raised);
    text_append(&text, "; ");
    if (summary->code_bytes)
        text_append(&text, "%ld%% of the native code (%.1f of %ld KiB)",
                    100 * summary->reached_bytes / summary->code_bytes, (double)summary->reached_bytes / 1024,
                    summary->code_bytes >> 10);
    else
        text_append(&text, "%ld KiB of the interpreter's code, of which the module is a part",
                    summary->reached_bytes >> 10);
    return text;
}

static json_t *cell_to_json(json_t *json, const struct verdict_cell *cell, const char *verdict,
                            const char *detail) {
    json_object_update_new(
        json, json_pack("{ss sI}", "verdict", verdict, "schedules", (json_int_t)cell->schedules));
    if (cell->mark > MARK_RACY || cell->is_confirmed)
        json_object_set_new(json, "confirmed", json_boolean(cell->is_confirmed));
    if (detail)
        json_object_set_new(json, "detail", json_text(detail));
    return json;
}

static json_t *own_findings_to_json(const struct table *table) {
    json_t *list = json_array();
    VEC_EACH (each, &table->findings) {
        json_t *one = findings_to_json(&(struct findings){(struct finding **)&each->finding, 1}),
               *json = json_array_get(one, 0);
        json_object_update_new(json,
                               json_pack("{so ss so so}", "calls", words_to_json(&each->calls), "sharing",
                                         sharing_name(each->sharing), "code", json_text(each->code), "script",
                                         json_sprintf("%s/script.py", each->finding->folder)));
        json_array_append(list, json);
        json_decref(one);
    }
    return list;
}

json_t *audit_to_json(const struct audit_summary *summary) {
    const struct campaign_record *record = &summary->record;
    struct table_counts counts = table_count(&summary->table);
    json_t *callables = json_array(), *pairs = json_array();
    VEC_EACH (each, &summary->table.callables) {
        const struct callable *callable = *each;
        if (callable_is_shown(callable))
            json_array_append_new(callables,
                                  cell_to_json(json_pack("{so sb}", "name", json_text(callable->name),
                                                         "native", callable->is_native),
                                               &callable->verdict,
                                               !was_never_called(callable) ? mark_name(callable->verdict.mark)
                                               : callable->has_raised      ? "only-raised"
                                                                           : "never-called",
                                               callable_detail(summary, callable)));
    }
    VEC_EACH (each, &summary->table.pairs) {
        const struct pair *pair = *each;
        json_array_append_new(
            pairs,
            cell_to_json(json_pack("{s[oo] ss}", "calls", json_text(pair->first->name),
                                   json_text(pair->second->name), "sharing", sharing_name(pair->sharing)),
                         &pair->verdict, mark_name(pair->verdict.mark),
                         pair->verdict.mark ? pair->verdict.detail : NULL));
    }
    return json_pack("{si so sI sf sI sb so so so s[] s{sI sI sI sI sI so} so so}", "format", AUDIT_FORMAT,
                     "module", json_text(summary->module), "runs", (json_int_t)record->runs, "seconds",
                     record->seconds, "seed", (json_int_t)record->seed, "exhausted", summary->is_complete,
                     "findings", own_findings_to_json(&summary->table), "notes",
                     words_to_json(&record->notes), "tested", schema_write(&tested_schema, &record->tested),
                     "excused", "reached", "native_callables", (json_int_t)counts.native, "called",
                     (json_int_t)counts.called, "only_raised", (json_int_t)counts.only_raised, "traced_calls",
                     (json_int_t)summary->traced, "code_bytes", (json_int_t)summary->reached_bytes,
                     "of_code_bytes", summary->code_bytes ? json_integer(summary->code_bytes) : json_null(),
                     "callables", callables, "pairs", pairs);
}

bool audit_write_json(const struct audit_summary *summary, const char *path, struct error *error) {
    json_t *json = audit_to_json(summary);
    bool is_written = json_write(path, json, error);
    json_decref(json);
    return is_written;
}

bool audit_write_reports(const struct audit_summary *summary, const char *out, struct error *error) {
    struct text_stream stream;
    audit_write_html(text_stream_open(&stream), summary);
    char *page = text_stream_close(&stream), *page_path = text_format("%s/audit.html", summary->folder),
         *json_path = text_format("%s/audit.json", summary->folder);
    bool is_written = audit_write_json(summary, json_path, error) &&
                      file_write(page_path, page, strlen(page), error) &&
                      campaign_record_write(&summary->record, out, error);
    free(page);
    free(page_path);
    free(json_path);
    return is_written;
}
