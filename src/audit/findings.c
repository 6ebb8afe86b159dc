// An audit's findings. Their cases are those of any search, and also say "calls", "sharing" and "code".
#include "audit/audit_state.h"

#include "finding/case.h"
#include "util/clock.h"
#include "util/text.h"

bool findings_take_stored(struct audit *audit, const char *folder) {
    struct error unreadable;
    struct finding *finding = case_read_finding(folder, &unreadable);
    if (!finding)
        return false;
    struct audit_finding own = {finding_brief(finding),
                                .sharing = sharing_named(json_get_text(finding->stored, "sharing", NULL)),
                                .code = xstrdup(json_get_text(finding->stored, "code", ""))};
    words_from_json(&own.calls, json_object_get(finding->stored, "calls"));
    VEC_EACH (name, &own.calls) {
        struct callable *callable = table_callable(&audit->summary.table, *name);
        callable->findings++;
        callable->family->family_findings += own.calls.count > 1;
    }
    counter_add(&audit->confirmed, hash_pair(hash_text(finding->signature), own.sharing));
    VEC_PUSH(&audit->causes[own.sharing], finding_brief(finding));
    // One failure may come about with less sharing than it first did. Its case has then been replaced.
    struct audit_finding *same = NULL;
    VEC_EACH (each, &audit->summary.table.findings)
        same = text_equals(each->finding->folder, folder) ? each : same;
    if (same) {
        audit_finding_free(same);
        *same = own;
    } else {
        VEC_PUSH(&audit->summary.table.findings, own);
    }
    finding_free(finding);
    return true;
}

void findings_take_new(struct audit *audit, const char *folder, const struct program *program,
                       const struct suspect *suspect) {
    char *path = text_format("%s/case.json", folder), *code = program_code(program);
    json_t *stored = json_read_versioned(path, CASE_FORMAT, &audit->problem), *calls = json_array();
    for (size_t i = 0; i < LANES && program->uses[i]; i++)
        json_array_append_new(calls, json_text(program->uses[i]->callable->name));
    double now = clock_seconds() - audit->options.began;
    json_object_update_new(
        stored, json_pack("{so ss so sI sf sf}", "calls", calls, "sharing",
                          sharing_name(program_sharing(program)), "code", json_text(code), "first_run",
                          (json_int_t)(suspect ? suspect->run : audit->summary.record.runs), "first_seconds",
                          suspect ? suspect->seconds : now, "replayed_seconds", now));
    audit->is_broken |=
        !stored || !json_write(path, stored, &audit->problem) || !findings_take_stored(audit, folder);
    VEC_EACH (each, &audit->summary.table.findings)
        if (text_equals(each->finding->folder, folder) && audit->options.on_finding)
            audit->options.on_finding(each, audit->options.context);
    json_decref(stored);
    free(code);
    free(path);
}
