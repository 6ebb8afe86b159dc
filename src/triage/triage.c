// The reader's stages, in order: decode, unwrap, classify each line, assemble, resolve, collect.
#include "triage/triage.h"

#include "triage/read/assemble.h"
#include "triage/read/handlers.h"
#include "triage/read/prose.h"
#include "triage/read/unwrap.h"
#include "triage/read/versions.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

struct reader {
    struct decoder decoder;
    struct unwrapper unwrapper;
    struct assembler assembler;
    struct collection collection;
    struct resolver resolver;
    const struct triage_options *options; // NULL for the output of a run
    struct prose prose;
    struct versions versions;
};

// Local variables and source lines, whose words are not the reporter's.
static bool is_debugger_chatter(const char *line) {
    return strstr(line, "=0x") || strstr(line, " = 0x") || strstr(line, " = {") ||
           strstr(line, "optimized out>") || strstr(line, ": No such file");
}

static void read_line(void *context, char *line, size_t number) {
    struct reader *reader = context;
    struct frame_line frame;
    struct marker marker;
    if (!*line)
        return;
    if (reader->options)
        versions_read(&reader->versions, line);
    if (parse_dialect_frame(line, assemble_dialect(&reader->assembler, number), &frame) ||
        parse_frame_line(line, &frame)) {
        assemble_frame(&reader->assembler, &frame, number);
        return;
    }
    // A local variable in gdb's `bt full` may hold the text of a message.
    bool variable = strstr(line, " = \"") || (strstr(line, " = 0x") && strstr(line, " \""));
    bool marks = !variable &&
                 ((reader->options && parse_handler_marker(line, &marker)) || parse_marker(line, &marker));
    if (!marks)
        assemble_text(&reader->assembler, line, number);
    if (!marks && assemble_stop_frame(&reader->assembler, line, number))
        return;
    if (reader->options)
        prose_read(&reader->prose, line, number, !marks && !is_debugger_chatter(line));
    if (marks)
        assemble_marker(&reader->assembler, &marker, line, number);
}

static struct reader *reader_new(void) {
    struct reader *reader = xalloc(sizeof *reader);
    reader->decoder.sink = unwrapper_add;
    reader->decoder.context = &reader->unwrapper;
    reader->unwrapper.sink = read_line;
    reader->unwrapper.context = reader;
    reader->assembler.collection = &reader->collection;
    return reader;
}

static void reader_finish(struct reader *reader, struct crash_reports *reports) {
    decoder_finish(&reader->decoder);
    unwrapper_finish(&reader->unwrapper);
    struct stack traceback = {0};
    assemble_finish(&reader->assembler, &traceback);
    size_t first = reports->count;
    collection_finish(&reader->collection, reports);
    if (reader->options && reader->options->takes_exception && traceback.count && reports->count == first)
        VEC_PUSH(reports, ((struct crash_report){.kind_id = KIND_EXCEPTION,
                                                 .kind = xstrdup(kind_name(KIND_EXCEPTION)),
                                                 .python = traceback,
                                                 .format = "Python traceback",
                                                 .copies = 1}));
    else
        stack_free(&traceback);
    reports->losses.of[LIMIT_REPORT_LINE] += reader->decoder.raw.cuts + reader->decoder.body.cuts;
    prose_finish(&reader->prose, reports, first);
    versions_finish(&reader->versions, reports, first);
    resolver_free(&reader->resolver);
    free(reader);
}

void triage_text(const char *bytes, size_t size, struct crash_reports *reports) {
    struct reader *reader = reader_new();
    decoder_feed(&reader->decoder, bytes, size);
    reader_finish(reader, reports);
}

static bool refuse_size(const char *name, struct error *error) {
    return fail(error,
                "%s is larger than the limit of 1 GiB; cut out the part with the crash, as with tail -c 100M",
                name);
}

// What to do with a file that starts with these bytes, or NULL when it may be text.
static const char *advice_for_binary(const char *bytes, size_t size) {
    static const struct {
        const char *magic, *advice;
    } formats[] = {{"\177ELF",
                    "is a program or a core file; print its stacks with gdb -batch -ex 'thread apply all "
                    "bt' PROGRAM CORE, and give that text"},
                   {"\x1F\x8B", "is compressed; pipe it through zcat into jostle triage -"},
                   {"\xFD"
                    "7zXZ",
                    "is compressed; pipe it through xzcat into jostle triage -"},
                   {"\x28\xB5\x2F\xFD", "is compressed; pipe it through zstdcat into jostle triage -"},
                   {"PK\3\4", "is a zip archive; pipe it through unzip -p into jostle triage -"},
                   {"\x89PNG", "is a picture; give the report as text"},
                   {"\xFF\xD8\xFF", "is a picture; give the report as text"}};
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (size >= strlen(formats[i].magic) &&
            memcmp(bytes, formats[i].magic, strlen(formats[i].magic)) == 0)
            return formats[i].advice;
    return NULL;
}

bool triage_stream(FILE *in, const char *name, const struct triage_options *options,
                   struct crash_reports *reports, struct error *error) {
    struct stat status;
    bool is_file = fileno(in) >= 0 && fstat(fileno(in), &status) == 0 && S_ISREG(status.st_mode);
    if (is_file && (uint64_t)status.st_size > TRIAGE_MAX_BYTES)
        return refuse_size(name, error);
    struct reader *reader = reader_new();
    reader->options = options;
    reader->resolver =
        (struct resolver){options->binaries, options->binary_count, is_file ? status.st_mtime : 0};
    reader->assembler.resolver = &reader->resolver;
    char block[16384];
    bool read = true;
    uint64_t total = 0;
    for (size_t size = sizeof block; read && size == sizeof block; total += size) {
        size = fread(block, 1, sizeof block, in);
        const char *advice = total ? NULL : advice_for_binary(block, size);
        if (ferror(in))
            read = fail(error, "cannot read %s: %s", name, strerror(errno));
        else if (advice)
            read = fail(error, "%s %s", name, advice);
        else if (total + size > TRIAGE_MAX_BYTES)
            read = refuse_size(name, error);
        else
            decoder_feed(&reader->decoder, block, size);
    }
    struct crash_reports unwanted = {0};
    reader_finish(reader, read ? reports : &unwanted);
    crash_reports_free(&unwanted);
    return read;
}

bool triage_file(const char *path, const struct triage_options *options, struct crash_reports *reports,
                 struct error *error) {
    FILE *in = fopen(path, "rbe");
    if (!in)
        return fail(error, "cannot read %s: %s", path, strerror(errno));
    bool read = triage_stream(in, path, options, reports, error);
    fclose(in);
    return read;
}

bool triage_failure_file(const char *path, struct crash_reports *reports, struct error *error) {
    return triage_file(path, &(struct triage_options){.takes_exception = true}, reports, error);
}
