#include "cli/progress.h"

#include "report/terminal.h"
#include "report/tested.h"
#include "util/text.h"

#include <sched.h>
#include <unistd.h>

long default_jobs(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void progress_clear(struct progress *progress) {
    if (progress->has_line)
        fputs("\r\033[K", stderr);
    progress->has_line = false;
}

static void on_progress(const struct campaign *campaign, void *context) {
    struct progress *progress = context;
    const struct campaign_summary *summary = campaign_summary(campaign);
    if (!progress->is_live && summary->record.seconds < progress->next_line)
        return;
    progress->next_line =
        summary->record.seconds + (summary->record.seconds < 60 ? summary->record.seconds : 60);
    progress_clear(progress);
    fprintf(stderr, "%.0f s  %ld runs (%.0f/s)  %zu sites  %zu conflicts  %zu found%s",
            summary->record.seconds, summary->record.runs,
            (double)summary->record.runs / summary->record.seconds, summary->progress.sites,
            summary->progress.conflicts, summary->findings.count, progress->is_live ? "" : "\n");
    progress->has_line = progress->is_live;
}

static void on_failure(const char *signature, void *context) {
    struct progress *progress = context;
    if (!progress->is_live)
        return;
    char *line = text_format("shrinking and replaying: %.50s", signature);
    progress_clear(progress);
    text_print_inert(stderr, line);
    progress->has_line = true;
    free(line);
}

static void on_finding(const struct finding *finding, void *context) {
    struct progress *progress = context;
    progress_clear(progress);
    report_finding(progress->out, finding, REPORT_BRIEF);
    if (finding->script) {
        fputs("\nThe run as plain Python, saved in the case as script.py:\n\n", progress->out);
        text_print_inert(progress->out, finding->script);
    }
    if (finding->matches)
        fprintf(progress->out, "\nThis is %s.\n",
                finding->matches == MAYBE_TRUE ? "the crash in the report"
                                               : "another failure than the one in the report");
    fputc('\n', progress->out);
    fflush(progress->out);
}

void progress_attach(struct progress *progress, struct campaign_options *options, bool is_json) {
    *progress = (struct progress){.out = is_json ? stderr : stdout, .next_line = 5};
    progress->is_live = isatty(STDERR_FILENO) && !getenv("CI") && !text_equals(getenv("TERM"), "dumb");
    options->on_progress = on_progress;
    options->on_failure = on_failure;
    options->on_finding = on_finding;
    options->context = progress;
}

static const char *plural(size_t count) {
    return count == 1 ? "" : "s";
}

void progress_summarize(struct progress *progress, const struct campaign_summary *summary) {
    const struct search_progress *done = &summary->progress;
    size_t found = summary->findings.count;
    FILE *out = progress->out;
    progress_clear(progress);
    const struct tested *tested = &summary->record.tested;
    if (found)
        fprintf(out, "%zu finding%s", found, plural(found));
    else
        fputs(tested->nothing ? "nothing tested" : "nothing found", out);
    fprintf(out, " in %ld run%s, %.1f s%s\n", summary->record.runs, plural((size_t)summary->record.runs),
            summary->record.seconds,
            summary->is_complete                          ? "; nothing was left to try"
            : summary->is_exhausted && tested->leads.left ? "; runs had long reached nothing new"
                                                          : "");
    report_tested(out, tested, found);
    if (!found) {
        fprintf(out, "  explored   %u thread%s, %zu site%s, %zu conflict%s, %zu distinct run%s\n",
                done->most_threads, plural(done->most_threads), done->sites, plural(done->sites),
                done->conflicts, plural(done->conflicts), done->schedules, plural(done->schedules));
        for (enum lever lever = 0; lever < LEVER_COUNT; lever++)
            if (done->fired[lever])
                fprintf(out, "  %-10s fired in %zu run%s, with %zu site%s to choose from\n",
                        lever_name(lever), done->fired[lever], plural(done->fired[lever]),
                        done->chances[lever], plural(done->chances[lever]));
    }
    VEC_EACH (note, &summary->record.notes)
        report_row(out, "note", *note);
}
