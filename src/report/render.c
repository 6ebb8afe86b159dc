#include "report/escape.h"
#include "report/formats.h"
#include "util/files.h"

#include <string.h>

char *report_render(const struct report *report, enum report_format format) {
    static void (*const writers[])(FILE *, const struct report *, const struct groups *) = {
        [REPORT_HTML] = html_write,
        [REPORT_SARIF] = sarif_write,
        [REPORT_JUNIT] = junit_write,
        [REPORT_MARKDOWN] = markdown_write,
    };
    struct groups groups;
    groups_make(report, &groups);
    struct text_stream stream;
    writers[format](text_stream_open(&stream), report, &groups);
    groups_free(&groups);
    return text_stream_close(&stream);
}

bool report_write(const struct report *report, enum report_format format, const char *path,
                  struct error *error) {
    char *document = report_render(report, format);
    bool written = file_write(path, document, strlen(document), error);
    free(document);
    return written;
}
