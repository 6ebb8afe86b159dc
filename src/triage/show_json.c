#include "triage/advice.h"
#include "triage/show.h"
#include "util/json.h"

// Takes over the text.
static json_t *owned_text(char *text) {
    json_t *value = json_text(text);
    free(text);
    return value;
}

static json_t *texts_to_json(const char *const *texts, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_text(texts[i]));
    return list;
}

static void append_names(json_t *names, const struct stack *stack) {
    size_t first = stack_first_that_matters(stack);
    for (size_t i = first; i < stack->count; i++) {
        char *name = frame_matters(&stack->items[i]) ? frame_name(&stack->items[i]) : NULL;
        if (name)
            json_array_append_new(names, owned_text(name));
    }
}

static json_t *names_to_json(const struct crash_report *report) {
    json_t *names = texts_to_json((const char *const *)report->mentioned.items, report->mentioned.count);
    const struct stack *stack = crash_report_stack(report);
    append_names(names, stack);
    if (report->from_message && stack != &report->python && !report->python_bystander)
        append_names(names, &report->python);
    return names;
}

static json_t *stack_to_json(const struct stack *stack) {
    json_t *frames = json_array();
    VEC_EACH (frame, stack)
        json_array_append_new(frames, json_pack("{so so si so sI sb sb}", "function",
                                                json_text(frame->function), "file", json_text(frame->file),
                                                "line", frame->line, "module", json_text(frame->module),
                                                "offset", (json_int_t)(frame->offset & INT64_MAX), "inlined",
                                                frame->inlined, "signal", frame_is_signal(frame)));
    return frames;
}

static json_t *report_to_json(const struct triaged *entry) {
    const struct crash_report *report = &entry->report;
    struct advice advice = advice_for(report);
    json_t *faults = json_array(), *reasons = json_object(), *versions = json_array();
    for (size_t i = 0; i < advice.count; i++) {
        json_array_append_new(faults, json_text(lever_name(advice.levers[i].lever)));
        json_object_set_new(reasons, lever_name(advice.levers[i].lever), json_text(advice.levers[i].reason));
    }
    VEC_EACH (version, &report->versions)
        json_array_append_new(versions, json_pack("{so so}", "name", json_text(version->name), "version",
                                                  json_text(version->number)));
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"kind", json_text(report->kind)},
        {"signature", json_text(entry->signature)},
        {"frames", names_to_json(report)},
        {"faults", faults},
        {"reasons", reasons},
        {"command", owned_text(advice_command(report, &advice, entry->path))},
        {"message", json_text(report->message)},
        {"has_trace", json_boolean(crash_report_has_trace(report))},
        {"symptoms", texts_to_json(report->symptoms.items, report->symptoms.count)},
        {"notes", texts_to_json((const char *const *)report->notes.items, report->notes.count)},
        {"versions", versions},
        {"file", json_text(entry->path)},
        {"line", json_integer((json_int_t)report->line)},
        {"source", json_text(report->format)},
        {"copies", json_integer((json_int_t)report->copies)},
        {"group", json_integer((json_int_t)entry->group)},
        {"native", stack_to_json(&report->native)},
        {report->python_bystander ? "python_of_other_thread" : "python", stack_to_json(&report->python)},
        {"other", stack_to_json(&report->other)},
        {"freed", stack_to_json(&report->freed)},
        {"allocated", stack_to_json(&report->allocated)},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_object_set_new(object, members[i].key, members[i].value);
    advice_free(&advice);
    return object;
}

json_t *groups_to_json(const struct grouping *grouping) {
    json_t *reports = json_array(), *groups = json_array();
    VEC_EACH (group, &grouping->groups)
        json_array_append_new(groups, json_pack("{so s[]}", "signature",
                                                json_text(grouping->reports.items[group->best].signature),
                                                "reports"));
    VEC_EACH (entry, &grouping->reports) {
        json_array_append_new(json_object_get(json_array_get(groups, entry->group), "reports"),
                              json_integer((json_int_t)json_array_size(reports)));
        json_array_append_new(reports, report_to_json(entry));
    }
    json_t *losses = json_array();
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (grouping->losses.of[limit])
            json_array_append_new(losses, json_pack("{ss sI}", "limit", limit_rows[limit].name, "count",
                                                    (json_int_t)grouping->losses.of[limit]));
    return json_pack("{so so so}", "reports", reports, "groups", groups, "losses", losses);
}
