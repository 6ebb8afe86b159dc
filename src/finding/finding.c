#include "finding/finding.h"

#include "util/text.h"

struct finding *finding_create(void) {
    return finding_from_json(NULL);
}

void findings_free(struct findings *findings) {
    VEC_EACH (finding, findings)
        finding_free(*finding);
    VEC_FREE(findings);
}

struct finding *findings_find(const struct findings *findings, const char *signature) {
    VEC_EACH (finding, findings)
        if (text_equals((*finding)->signature, signature))
            return *finding;
    return NULL;
}

const struct thread_at_failure *finding_failed_thread(const struct finding *finding) {
    VEC_EACH (thread, &finding->threads)
        if (thread->failed)
            return thread;
    return NULL;
}

double finding_replay_rate(const struct finding *finding) {
    const struct replay_counts *replays = &finding->replays;
    return replays->failed > 0 && replays->tried > 0 ? (double)replays->failed / (double)replays->tried : 0;
}

void finding_to_report(const struct finding *finding, struct crash_report *report) {
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    *report = (struct crash_report){.message = xstrdup(finding->message)};
    crash_report_name_kind(report, finding->kind.name ? finding->kind.name : kind_name(KIND_OTHER));
    if (failed) {
        report->native = stack_copy(&failed->at.native);
        report->python = stack_copy(&failed->at.python);
    }
    if (finding->memory.allocated)
        report->allocated = stack_copy(&finding->memory.allocated->native);
    if (finding->memory.freed)
        report->freed = stack_copy(&finding->memory.freed->native);
}

bool finding_hangs_with_gil(const struct finding *finding) {
    const struct thread_at_failure *failed = finding_failed_thread(finding);
    return kind_has(finding->kind.id, KIND_IS_HANG) && failed && failed->holds_gil;
}
