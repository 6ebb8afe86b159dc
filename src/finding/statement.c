#include "finding/statement.h"

#include "util/files.h"
#include "util/text.h"

#include <string.h>
#include <sys/stat.h>

enum { LARGEST_SOURCE = 64 << 20, LONGEST_STATEMENT = 200 };
#define GENERATED_SCRIPT "script.py"

static char *read_source(const struct driver *driver, const char *file) {
    const struct channel *channel = driver->channel;
    if (channel && channel->result.script_size && text_equals(file, GENERATED_SCRIPT))
        return text_format("%.*s", (int)(channel->result.script_size % MAX_SCRIPT), channel->script);
    char *path = file[0] == '/' ? xstrdup(file) : text_format("%s/%s", driver->target->folder, file);
    struct stat status;
    struct error ignored;
    char *source = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                       ? file_read(path, LARGEST_SOURCE, NULL, &ignored)
                       : NULL;
    free(path);
    return source;
}

char *statement_at(const struct driver *driver, const char *file, int line) {
    char *source = file && line > 0 ? read_source(driver, file) : NULL, *statement = NULL;
    const char *start = source;
    while (start && --line && (start = strchr(start, '\n')))
        start++;
    if (start) {
        start += strspn(start, " \t");
        size_t length = strcspn(start, "\r\n");
        while (length && (start[length - 1] == ' ' || start[length - 1] == '\t'))
            length--;
        statement =
            length ? text_valid_utf8(start, length < LONGEST_STATEMENT ? length : LONGEST_STATEMENT) : NULL;
    }
    free(source);
    return statement;
}
