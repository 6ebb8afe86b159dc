#include "triage/read/unwrap.h"

#include "triage/read/clean.h"
#include "triage/read/frames.h"
#include "triage/read/markers.h"
#include "util/scan.h"
#include "util/text.h"

#include <string.h>

enum { NARROWEST_WRAP = 38, WIDEST_WRAP = 260, MOST_PIECES = 40 };
enum joint { SEPARATE, SPACED, GLUED };

// The widest of a line's neighbours, and how many of them are as wide as the line itself.
static size_t widest_near(const struct unwrapper *unwrapper, size_t index, size_t *equals) {
    size_t widest = 0, first = index > UNWRAP_NEIGHBOURS ? index - UNWRAP_NEIGHBOURS : 0;
    for (size_t i = first; i < unwrapper->count && i <= index + UNWRAP_NEIGHBOURS; i++) {
        size_t width = unwrapper->batch[i].width;
        *equals += width == unwrapper->batch[index].width;
        // A mailer leaves a word that is longer than a line whole.
        if (width > widest && strchr(unwrapper->batch[i].text, ' '))
            widest = width;
    }
    return widest;
}

// Whether the words on both sides of a break show that a space stood there.
static bool breaks_between_words(const char *before, const char *after) {
    const char *space = strrchr(before, ' '), *last = space ? space + 1 : before;
    if (name_in(last, "in at from line File on") || (text_starts_with(last, "0x") && strlen(last) == 18))
        return true;
    if (strstr(before, "panicked at") && text_ends_with(last, ":") && !is_digit(*after))
        return true;
    return text_starts_with(after, "in ") || text_starts_with(after, "at ") ||
           text_starts_with(after, "from ") || text_starts_with(after, "on ") || text_equals(after, "in") ||
           text_equals(after, "at") || text_equals(after, "from") ||
           (*after == '(' && !strchr(last, '/') && !strstr(last, "::")) ||
           (*after == '/' && is_word(*last) && !strpbrk(last, "/.")) ||
           (*after == '/' && text_ends_with(last, ")"));
}

static bool has_open_quote(const char *text) {
    bool open = false;
    for (; (text = strchr(text, '"')); text++)
        open = !open;
    return open;
}

static bool has_open_arguments(const char *frame) {
    const char *open = strstr(frame, " (");
    return open && !skip_brackets(open + 1);
}

// Whether a frame plainly goes on in the next line, as gdb's do at the width of its own terminal.
static bool frame_goes_on(const char *frame, const char *next) {
    if (!starts_frame(frame))
        return false;
    if (*frame == '@' && (text_starts_with(next, "-> ") || (starts_source(next) && !strpbrk(next, " ("))))
        return true; // folly puts a frame's source lines under it
    const char *open = strchr(frame, '('), *space = strrchr(frame, ' '), *last = space ? space + 1 : frame;
    bool only_address = text_starts_with(last, "0x") && !*skip_word(last) && !open;
    return (open && !skip_brackets(open)) || has_open_arguments(frame) || only_address ||
           name_in(last, "in at from line File #* *,") || text_starts_with(next, "at ") ||
           text_starts_with(next, "from ") || text_starts_with(next, "in ") || *next == '(' ||
           text_starts_with(next, "[0x");
}

static enum joint joint_before(const struct unwrapper *unwrapper, size_t index) {
    const struct physical_line *line = &unwrapper->batch[index], *previous = line - 1;
    if (!*line->text || !*previous->text || unwrapper->pieces >= MOST_PIECES ||
        unwrapper->length + strlen(line->text) >= MAX_REPORT_LINE)
        return SEPARATE;
    const char *bracket = strrchr(unwrapper->joined, '[');
    if (text_starts_with(bracket, "[0x") && text_equals(skip_word(bracket + 1), "]"))
        return SEPARATE; // the end of a frame from backtrace_symbols
    size_t equals = 0, widest = widest_near(unwrapper, index - 1, &equals), width = previous->width;
    bool usual = width == 80 || width == 120 || width == 132;
    bool full = width >= NARROWEST_WRAP && width <= WIDEST_WRAP &&
                ((width >= widest && (equals >= 2 || usual)) || (usual && equals >= 3));
    // Past a terminal's usual width, one long line is no sign of wrapping.
    bool wrapped =
        widest >= NARROWEST_WRAP && (widest <= 100 || (widest <= 132 && (width < widest || equals >= 2)));
    bool no_room = wrapped && !line->indented && width + 1 + strcspn(line->text, " ") > widest;
    if (!full && !no_room && !frame_goes_on(unwrapper->joined, line->text))
        return SEPARATE;
    // The rest of a module's path looks like a frame of its own.
    if (full && *unwrapper->joined == '/' && !strpbrk(unwrapper->joined, " ["))
        return GLUED;
    // So do the address and the frame size in Abseil's "@ ADDRESS SIZE NAME".
    const char *sign = name_in(unwrapper->joined, "@* PC:*") ? strchr(unwrapper->joined, '@') : NULL;
    if (sign && is_digit(*line->text) && !*skip_spaces(skip_word(skip_spaces(sign + 1))))
        return SPACED;
    if (starts_frame(line->text))
        return SEPARATE;
    // gdb quotes messages among a frame's arguments. Anywhere else one starts a line of its own.
    bool quoted = (strchr(line->text, '"') || has_open_quote(unwrapper->joined)) &&
                  starts_frame(unwrapper->joined) &&
                  (has_open_arguments(unwrapper->joined) || *line->text == '(');
    if (!quoted && starts_marker(line->text))
        return SEPARATE;
    if (name_in(unwrapper->joined, "```* ~~~* ====*"))
        return SEPARATE;
    return full && !line->indented && !breaks_between_words(unwrapper->joined, line->text) ? GLUED : SPACED;
}

static void pass_on(struct unwrapper *unwrapper) {
    while (unwrapper->length && unwrapper->joined[unwrapper->length - 1] == ' ')
        unwrapper->joined[--unwrapper->length] = '\0';
    if (unwrapper->pieces)
        unwrapper->sink(unwrapper->context, unwrapper->joined, unwrapper->number);
    unwrapper->length = unwrapper->pieces = 0;
}

static void join_until(struct unwrapper *unwrapper, size_t end) {
    for (; unwrapper->done < end; unwrapper->done++) {
        const struct physical_line *line = &unwrapper->batch[unwrapper->done];
        enum joint joint = unwrapper->done ? joint_before(unwrapper, unwrapper->done) : SEPARATE;
        if (joint == SEPARATE) {
            pass_on(unwrapper);
            unwrapper->number = line->number;
        } else if (joint == SPACED && unwrapper->joined[unwrapper->length - 1] != ' ') {
            unwrapper->joined[unwrapper->length++] = ' ';
        }
        unwrapper->length =
            (size_t)(stpcpy(unwrapper->joined + unwrapper->length, line->text) - unwrapper->joined);
        unwrapper->pieces++;
    }
}

static void forget(struct unwrapper *unwrapper, size_t count) {
    for (size_t i = 0; i < count; i++)
        free(unwrapper->batch[i].text);
    unwrapper->count -= count;
    unwrapper->done -= count;
    memmove(unwrapper->batch, unwrapper->batch + count, unwrapper->count * sizeof *unwrapper->batch);
}

static void queue(struct unwrapper *unwrapper, struct physical_line line) {
    unwrapper->batch[unwrapper->count++] = line;
    if (unwrapper->count == UNWRAP_BATCH) {
        join_until(unwrapper, UNWRAP_BATCH - UNWRAP_NEIGHBOURS);
        forget(unwrapper, unwrapper->done - UNWRAP_NEIGHBOURS - 1);
    }
}

static void add_physical(struct unwrapper *unwrapper, char *line, size_t number) {
    clean_characters(line);
    const char *text = skip_prefixes(line);
    // A Markdown fence that shares its line with the report gets a line of its own.
    if (text_starts_with(text, "```") && *skip_spaces(skip_word(skip_spaces(text + strspn(text, "`"))))) {
        queue(unwrapper, (struct physical_line){.text = xstrdup("```"), .number = number});
        text = skip_prefixes(text + strspn(text, "`"));
    }
    bool closes = *text != '`' && text_ends_with(text, "```");
    if (closes)
        line[strlen(line) - 3] = '\0';
    // One space belongs to the prefix before it.
    bool indented = text > line && text[-1] == ' ' && (text == line + 1 || text[-2] == ' ');
    queue(unwrapper, (struct physical_line){xstrdup(text), strlen(line), number, indented});
    if (closes)
        queue(unwrapper, (struct physical_line){.text = xstrdup("```"), .number = number});
}

void unwrapper_add(void *context, char *line, size_t number) {
    clean_escapes(line);
    for (char *piece; (piece = strsep(&line, "\n"));)
        add_physical(context, piece, number);
}

void unwrapper_finish(struct unwrapper *unwrapper) {
    join_until(unwrapper, unwrapper->count);
    pass_on(unwrapper);
    forget(unwrapper, unwrapper->count);
}
