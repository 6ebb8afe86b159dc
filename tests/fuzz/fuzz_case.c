// Parts: finding exec symbols model util
// Reads any bytes as a case: case.json up to the first zero byte, and its tape from there on.
#include "finding/case.h"
#include "util/files.h"
#include "util/text.h"

#include <string.h>

static char folder[] = "/tmp/jostle-fuzz-XXXXXX";

static void remove_folder(void) {
    path_remove(folder);
}

static void put(const char *name, const uint8_t *bytes, size_t size) {
    char *path = text_format("%s/%s", folder, name);
    FILE *file = fopen(path, "w");
    if (!file || fwrite(bytes, 1, size, file) != size || fclose(file) != 0)
        abort();
    free(path);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    if (!mkdtemp(folder))
        abort();
    return atexit(remove_folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    size_t text = strnlen((const char *)bytes, size);
    put("case.json", bytes, text);
    put("tape", bytes + text, size - text);
    struct saved_case saved;
    struct error error = {0};
    if (!case_load(&saved, folder, &error)) {
        if (!error.text[0])
            abort();
        return 0;
    }
    struct crash_report report;
    finding_to_report(saved.finding, &report);
    crash_report_free(&report);
    free(target_describe(&saved.target));
    json_decref(finding_to_json(saved.finding));
    case_free(&saved);
    return 0;
}
