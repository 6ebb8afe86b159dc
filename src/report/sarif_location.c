#include "report/sarif_location.h"

#include "report/escape.h"
#include "report/source.h"
#include "report/wording.h"
#include "util/json.h"
#include "util/text.h"

#include <ctype.h>
#include <string.h>

enum { MOST_FRAMES_SEARCHED = 200, LONGEST_MESSAGE = 8000 };

json_t *sarif_message(const char *text) {
    char *printable = shorten(escape_block(text), LONGEST_MESSAGE),
         *quoted = xalloc(strlen(printable) * 2 + 1), *end = quoted;
    for (const char *at = printable; *at; at++) {
        if (*at == '{' || *at == '}')
            *end++ = *at;
        else if (*at == '[' || *at == ']' || (*at == '\\' && strspn(at, "\\") < strspn(at, "\\[]")))
            *end++ = '\\';
        *end++ = *at;
    }
    json_t *message = json_pack("{ss}", "text", quoted);
    free(printable);
    free(quoted);
    return message;
}

char *sarif_uri(const char *path) {
    char *uri = xalloc(strlen(path) * 3 + sizeof "file://"),
         *end = stpcpy(uri, *path == '/' ? "file://" : "");
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        end += sprintf(end, isalnum(*at) || strchr("/-._~", *at) ? "%c" : "%%%02X", *at);
    return uri;
}

// Frames have no columns, so the region is the whole line. It is empty when the file cannot be read.
static json_t *region_of(const char *located, json_int_t line) {
    struct source source;
    const char *start = source_read(located, &source) ? source_line(&source, line) : NULL;
    char *text = text_valid_utf8(start ? start : "", start ? strcspn(start, "\r\n") : 0);
    json_t *region = json_pack("{sIsIsIsI}", "startLine", line, "startColumn", (json_int_t)1, "endLine", line,
                               "endColumn", (json_int_t)character_count(text) + 1);
    free(text);
    free(source.text);
    return region;
}

static json_t *physical_location(const struct finding *finding, const char *file, json_int_t line,
                                 const char *root) {
    char *located = source_locate(finding, file, root);
    const char *relative = source_below_root(located, root);
    char *uri = sarif_uri(relative ? relative : located ? located : file);
    json_t *location =
        json_pack("{s{ssss*}so}", "artifactLocation", "uri", uri, "uriBaseId", relative ? "%SRCROOT%" : NULL,
                  "region", region_of(located, line > 0 ? line : 1));
    free(uri);
    free(located);
    return location;
}

json_t *sarif_location(const struct finding *finding, const struct frame *frame, const char *root) {
    json_t *location = json_object();
    const char *file = frame ? or_empty(frame->file) : "", *function = frame ? or_empty(frame->function) : "";
    if (*file)
        json_object_set_new(location, "physicalLocation",
                            physical_location(finding, file, frame->line, root));
    if (*function) {
        char *name = escape_line(function);
        json_object_set_new(location, "logicalLocations",
                            json_pack("[{ssss}]", "name", name, "kind", "function"));
        free(name);
    }
    return location;
}

static bool is_under_root(const struct finding *finding, const char *file, const char *root) {
    char *located = source_locate(finding, file, root);
    bool under = source_below_root(located, root);
    free(located);
    return under;
}

static const struct frame *first_under_root(const struct finding *finding, const struct stack *stack,
                                            const char *root) {
    for (size_t index = 0; index < stack->count && index < MOST_FRAMES_SEARCHED; index++)
        if (is_under_root(finding, stack->items[index].file, root))
            return &stack->items[index];
    return NULL;
}

json_t *sarif_primary_location(const struct finding *finding, const struct frame *named, const char *root) {
    const char *named_file = named ? or_empty(named->file) : "",
               *target_file = or_empty(finding->target.path);
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    const struct frame *frame = is_under_root(finding, named_file, root) ? named : NULL;
    if (!frame && failed)
        frame = first_under_root(finding, &failed->at.native, root);
    if (!frame && failed)
        frame = first_under_root(finding, &failed->at.python, root);
    if (!frame && *named_file && !is_under_root(finding, target_file, root))
        frame = named;
    if (frame)
        return sarif_location(finding, frame, root);
    return json_pack("{so}", "physicalLocation",
                     physical_location(finding, *target_file ? target_file : "unknown-target", 1, root));
}
