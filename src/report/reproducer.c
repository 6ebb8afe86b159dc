#include "report/reproducer.h"

#include "export/export.h"
#include "util/files.h"
#include "util/text.h"

#include <sys/stat.h>

// A case may come from a stranger, and must not pull other files into a report through a link.
static char *read_kept(const char *folder, const char *name) {
    enum { LARGEST = 8 << 20 };
    char *path = text_format("%s/%s", folder, name);
    struct stat status;
    struct error unused;
    char *text =
        lstat(path, &status) == 0 && S_ISREG(status.st_mode) ? file_read(path, LARGEST, NULL, &unused) : NULL;
    free(path);
    return text;
}

struct reproducer reproducer_of(const struct finding *finding) {
    if (!finding->folder || finding->is_harness)
        return (struct reproducer){0};
    struct reproducer kept = {read_kept(finding->folder, CASE_EXPORT),
                              read_kept(finding->folder, CASE_EXPORT_GDB)};
    const struct target *target = &finding->target;
    bool names_file = !finding->script && (target->form == FORM_FUNCTION || target->form == FORM_SCRIPT);
    struct saved_case saved;
    struct error unused;
    if (!kept.script && (!names_file || text_ends_with(target->path, ".py")) &&
        case_load(&saved, finding->folder, &unused)) {
        kept.script = export_script(&saved, NULL, &unused);
        case_free(&saved);
    }
    return kept;
}
