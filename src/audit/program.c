#include "audit/program.h"

#include "util/random.h"
#include "util/text.h"

enum { SUBJECT_MARK = 1, OWN_MARK, ACTION_MARK };
enum { LATER_CALLS_IF_SEPARATE = 4 };

static size_t use_count(const struct program *program) {
    return program->uses[1] ? 2 : 1;
}

enum sharing_kind program_sharing(const struct program *program) {
    if (!program->shares || use_count(program) < 2)
        return SHARING_NONE;
    return program->uses[0]->changes || program->uses[1]->changes ? SHARING_CHANGED : SHARING_READ;
}

uint64_t program_hash(const struct program *program) {
    return hash_pair(hash_pair(program->uses[0]->hash, program->uses[1] ? program->uses[1]->hash : 0),
                     (uint64_t)program->form << 1 | program->shares);
}

bool program_is_judged(const struct program *program) {
    const struct use *const *uses = program->uses;
    return program->form == PROGRAM_RACE && uses[0]->is_atomic && uses[1]->is_atomic &&
           (program_sharing(program) != SHARING_CHANGED ||
            (uses[0]->subject->is_atomic && uses[0]->is_direct && uses[1]->is_direct));
}

static void append_filled(char **code, const struct program *program, size_t lane, const char *text) {
    char letter = (char)('a' + lane);
    for (const char *at = text; *at; at++)
        if (*at == SUBJECT_MARK && program->shares) {
            text_append(code, "shared");
        } else if (*at == SUBJECT_MARK || *at == OWN_MARK) {
            text_append(code, "%c", letter);
        } else if (*at == ACTION_MARK && program->form == PROGRAM_REENTRY && lane == 0) {
            text_append(code, "lambda: ");
            append_filled(code, program, 1, program->uses[1]->text);
        } else if (*at == ACTION_MARK) {
            text_append(code, "None");
        } else {
            text_append(code, "%c", *at);
        }
}

static void append_objects(char **code, const struct program *program, size_t lane) {
    const struct use *use = program->uses[lane];
    const char *subject = !use->subject                     ? NULL
                          : program->form == PROGRAM_TRACED ? "subject"
                                                            : use->subject->text;
    if (subject && !program->shares)
        text_append(code, "%c = %s\n", (char)('a' + lane), subject);
    else if (subject && lane == 0)
        text_append(code, "shared = %s\n", subject);
    for (size_t i = 0; i < use->own.count; i++) {
        text_append(code, "%c%zu = ", (char)('a' + lane), i + 1);
        append_filled(code, program, lane, use->own.items[i]);
        text_append(code, "\n");
    }
}

static void append_later_use(char **code, const struct program *program, size_t lane) {
    const struct subject *subject = program->uses[lane]->subject;
    for (size_t i = 0;
         subject && i < subject->later.count && (program->shares || i < LATER_CALLS_IF_SEPARATE); i++) {
        text_append(code, "results.append(attempt(lambda: ");
        append_filled(code, program, lane, subject->later.items[i]);
        text_append(code, "))\n");
    }
}

char *program_code(const struct program *program) {
    if (program->code)
        return xstrdup(program->code);
    bool has_threads = program->form == PROGRAM_RACE || program->form == PROGRAM_TRACED;
    char *code = xstrdup("");
    for (size_t lane = 0; lane < use_count(program); lane++)
        append_objects(&code, program, lane);
    // An allocation that fails in the script's own list would be blamed on the call.
    bool has_list = !has_threads && !program->is_brief;
    text_append(&code, has_threads ? "results = together("
                       : has_list  ? "results = [attempt("
                                   : "result = attempt(");
    for (size_t lane = 0; lane < (has_threads ? use_count(program) : 1); lane++) {
        text_append(&code, "%slambda: ", lane ? ", " : "");
        append_filled(&code, program, lane, program->uses[lane]->text);
    }
    if (program->order)
        text_append(&code, ", order=%s", program->order);
    text_append(&code, has_list ? ")]\n" : ")\n");
    for (size_t lane = 0; !program->is_brief && lane < (program->shares ? 1 : use_count(program)); lane++)
        append_later_use(&code, program, lane);
    if (!program->is_brief && program_is_judged(program) && !program->uses[0]->subject &&
        program->uses[0]->callable == program->uses[1]->callable)
        text_append(&code, "results.append(twin_or_not(results))\n");
    if (program->expected)
        text_append(&code, "expect(\n    results,\n%s)\n", program->expected);
    return code;
}

char *program_text(const struct program *program, const char *task) {
    const struct use *const *uses = program->uses;
    bool has_subject = program->form == PROGRAM_TRACED && uses[0]->subject;
    // Two threads may hang only by a bug, if they do not in either serial order. One may do so as it was
    // asked.
    task = program->form == PROGRAM_TRACED ? "trace" : program->form != PROGRAM_RACE ? "alone" : task;
    char *code = program_code(program), *text = text_format("%s %s\f%s\f%s\f%s", uses[0]->callable->name,
                                                            uses[1] ? uses[1]->callable->name : "", task,
                                                            has_subject ? uses[0]->subject->text : "", code);
    free(code);
    return text;
}
