// Runs the serial orders of a pair, each in a fork of its own, and only as many as it takes to explain an
// answer.
#include "audit/audit_state.h"

#include "audit/answers.h"

#include <glib.h>
#include <string.h>

// Each order is run once as it is. Before an answer is called wrong, both are run again at other times, with
// other addresses and other random bytes.
enum { REPEATS = 3, SERIAL_RUNS = LANES * (1 + REPEATS), MOST_REMEMBERED = 1 << 15 };

struct serial_record {
    struct serial_answers answers;
    unsigned runs;
    bool fails, is_mute;
};

void serial_record_free(void *data) {
    struct serial_record *record = data;
    serial_answers_free(&record->answers);
    free(record);
}

static void run_next_order(struct audit *audit, const struct program *program, struct serial_record *record) {
    struct job job = {*program, .task = record->runs < LANES ? "answer" : "answer later"};
    struct outcome outcome;
    job.program.order = record->runs % LANES ? "(1, 0)" : "(0, 1)";
    if (record->runs >= LANES)
        plan_add(&job.plan, choice_pinning(record->runs));
    struct driver *driver = runs_make_one(audit, &job, &outcome);
    record->fails = outcome.verdict != VERDICT_PASSED;
    if (!record->fails) {
        char *answer = runs_answer(driver);
        record->is_mute |= !*answer;
        serial_answers_add(&record->answers, record->runs % LANES, answer);
        free(answer);
    } else if (runs_is_suspect(&outcome) && !kind_has(outcome.report.kind_id, KIND_IS_HANG)) {
        suspects_add(audit, &job.program, &job.plan, outcome.signature, outcome.report.kind_id);
    }
    record->runs++;
    outcome_free(&outcome);
    plan_free(&job.plan);
}

static bool has_refusal(const char *answer) {
    const char *second = strchr(answer, '\n');
    return strncmp(answer, "refuses", 7) == 0 || (second && strncmp(second + 1, "refuses", 7) == 0);
}

enum serial_verdict serial_judge(struct audit *audit, const struct program *program, const char *answer,
                                 char **expected) {
    void *key = (void *)program_hash(program);
    if (g_hash_table_size(audit->serial_records) > MOST_REMEMBERED)
        g_hash_table_remove_all(audit->serial_records);
    struct serial_record *record = g_hash_table_lookup(audit->serial_records, key);
    if (!record)
        g_hash_table_insert(audit->serial_records, key, record = xalloc(sizeof *record));
    // A library may turn away a second thread, and that is an answer in itself.
    if (answer && has_refusal(answer))
        return SERIAL_FINE;
    for (; !record->fails; run_next_order(audit, program, record)) {
        if (answer ? record->is_mute || serial_answers_allow(&record->answers, answer)
                   : record->runs >= LANES)
            return SERIAL_FINE;
        if (record->runs == SERIAL_RUNS) {
            *expected = serial_answers_as_python(&record->answers);
            return SERIAL_WRONG;
        }
    }
    return SERIAL_FAILS;
}
