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

static json_t *physical_location(const json_t *finding, const char *file, json_int_t line, const char *root) {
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

json_t *sarif_location(const json_t *finding, const json_t *frame, const char *root) {
    json_t *location = json_object();
    const char *file = json_get_text(frame, "file", ""), *function = json_get_text(frame, "function", "");
    if (*file)
        json_object_set_new(location, "physicalLocation",
                            physical_location(finding, file, json_get_integer(frame, "line", 1), root));
    if (*function) {
        char *name = escape_line(function);
        json_object_set_new(location, "logicalLocations",
                            json_pack("[{ssss}]", "name", name, "kind", "function"));
        free(name);
    }
    return location;
}

static bool is_under_root(const json_t *finding, const char *file, const char *root) {
    char *located = source_locate(finding, file, root);
    bool under = source_below_root(located, root);
    free(located);
    return under;
}

static const json_t *first_under_root(const json_t *finding, const json_t *stacks, const char *root) {
    static const char *const languages[] = {"native", "python"};
    for (size_t language = 0; language < COUNT_OF(languages); language++) {
        const json_t *frames = json_object_get(stacks, languages[language]);
        for (size_t index = 0; index < json_array_size(frames) && index < MOST_FRAMES_SEARCHED; index++)
            if (is_under_root(finding, json_get_text(json_array_get(frames, index), "file", NULL), root))
                return json_array_get(frames, index);
    }
    return NULL;
}

json_t *sarif_primary_location(const json_t *finding, const json_t *site, const char *root) {
    const char *site_file = json_get_text(site, "file", "");
    const char *target_file = json_get_text(json_object_get(finding, "target"), "path", "");
    const json_t *frame = is_under_root(finding, site_file, root)
                              ? site
                              : first_under_root(finding, failed_thread(finding), root);
    if (!frame && *site_file && !is_under_root(finding, target_file, root))
        frame = site;
    if (frame)
        return sarif_location(finding, frame, root);
    return json_pack("{so}", "physicalLocation",
                     physical_location(finding, *target_file ? target_file : "unknown-target", 1, root));
}
