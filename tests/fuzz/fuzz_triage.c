// Parts: triage symbols util
// Takes any bytes through all of `jostle triage`: reading, grouping, advice and both forms of output.
#include "triage/show.h"
#include "triage/triage.h"
#include "util/text.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    FILE *in = size ? fmemopen((void *)bytes, size, "r") : NULL;
    if (!in)
        return 0;
    struct crash_reports reports = {0};
    struct error error;
    triage_stream(in, "input", &(struct triage_options){0}, &reports, &error);
    fclose(in);

    // Each report counts as a file of its own, so that they are compared with one another.
    static const char paths[8][2] = {"a", "b", "c", "d", "e", "f", "g", "h"};
    struct grouping grouping = {0};
    for (size_t i = 0; i < reports.count; i++) {
        struct crash_reports one = {0};
        VEC_PUSH(&one, reports.items[i]);
        grouping_add(&grouping, paths[i % COUNT_OF(paths)], &one);
    }
    VEC_FREE(&reports);
    grouping_finish(&grouping);
    VEC_EACH (entry, &grouping.reports)
        if (!*entry->report.kind || !text_starts_with(entry->signature, entry->report.kind))
            abort();

    char *shown = NULL;
    size_t length;
    FILE *out = open_memstream(&shown, &length);
    show_groups(out, &grouping, size % 2);
    fclose(out);
    free(shown);
    json_t *result = groups_to_json(&grouping);
    if (!result)
        abort();
    json_decref(result);
    grouping_free(&grouping);
    return 0;
}
