// Markdown to paste into an issue. All that came from a target is in code spans and fences, where it cannot
// become markup, a link or a mention.
#include "model/kinds.h"
#include "report/escape.h"
#include "report/formats.h"
#include "report/reproducer.h"
#include "report/terminal.h"
#include "report/tested.h"
#include "report/wording.h"
#include "util/text.h"

#include <string.h>

enum {
    // GitHub refuses an issue of more than 65,536 characters. The rest is room for the author's own words.
    DETAILS_END = 48000,
    DOCUMENT_END = 60000,
    LONGEST_SPAN = 300,
    LONGEST_BLOCK = 12000,
    LONGEST_OUTPUT = 4000,
    MOST_LISTED = 8,
    // Scripts are long. A report on more findings than this leaves them to each finding's own.
    MOST_WITH_SCRIPTS = 2,
    SCRIPTS_ROOM = 36000,
};

static size_t longest_backtick_run(const char *text) {
    size_t longest = 0;
    for (const char *at = text; (at = strchr(at, '`'));) {
        size_t run = strspn(at, "`");
        longest = run > longest ? run : longest;
        at += run;
    }
    return longest;
}

static void put_backticks(FILE *out, size_t count) {
    while (count--)
        fputc('`', out);
}

static void put_span(FILE *out, const char *before, const char *text, const char *after) {
    char *line = shorten(escape_line(*text ? text : " "), LONGEST_SPAN);
    size_t inner = longest_backtick_run(line);
    fputs(before, out);
    put_backticks(out, inner + 1);
    fprintf(out, inner ? " %s " : "%s", line);
    put_backticks(out, inner + 1);
    fputs(after, out);
    free(line);
}

// Takes `text`, which is already printable.
static void put_code(FILE *out, const char *language, char *text) {
    // cmark-gfm counts no more than 255 backticks in a fence, so a longer run could close any fence.
    for (char *at = text; (at = strchr(at, '`')); at += strspn(at, "`"))
        if (strspn(at, "`") > 40)
            at[40] = ' ';
    size_t inner = longest_backtick_run(text), fence = inner < 3 ? 3 : inner + 1;
    put_backticks(out, fence);
    fprintf(out, "%s\n%s%s", language, text, text_ends_with(text, "\n") ? "" : "\n");
    put_backticks(out, fence);
    fputs("\n\n", out);
    free(text);
}

static void put_block(FILE *out, char *text) {
    put_code(out, "text", shorten(text, LONGEST_BLOCK));
}

static void put_folded_block(FILE *out, const char *title, char *text) {
    fprintf(out, "<details><summary>%s</summary>\n\n", title);
    put_block(out, text);
    fputs("</details>\n\n", out);
}

static void put_setting(FILE *out, const struct finding *finding) {
    const struct target *target = &finding->target;
    put_span(out, "- Target: ", target_label(target), "\n");
    if (finding->python_version)
        put_span(out, "- Python: ", finding->python_version, target->python ? "" : "\n");
    if (target->python)
        put_span(out, finding->python_version ? ", at " : "- Python: ", target->python, "\n");
    VEC_EACH (setting, &target->env)
        if (setting < target->env.items + MOST_LISTED)
            put_span(out, "- Variable: ", *setting, "\n");
    if (target->env.count > MOST_LISTED)
        fprintf(out, "- and %zu more variables\n", target->env.count - MOST_LISTED);
    if (target->sanitizer != SANITIZER_NONE)
        put_span(out, "- Sanitizer: ", sanitizer_name(target->sanitizer), "\n");
    for (size_t index = 0; index < finding->binaries.count && index < MOST_LISTED; index++) {
        const struct binary *binary = &finding->binaries.items[index];
        bool has_id = *or_empty(binary->build_id);
        put_span(out, "- Binary: ", or_empty(binary->path), has_id ? "" : "\n");
        if (has_id)
            put_span(out, ", build ID ", binary->build_id, "\n");
    }
    if (finding->binaries.count > MOST_LISTED)
        fprintf(out, "- and %zu more binaries\n", finding->binaries.count - MOST_LISTED);
}

// `room` is in bytes. A script is given whole or not at all.
static void put_reproducer(FILE *out, const struct finding *finding, size_t room) {
    struct reproducer reproducer = room ? reproducer_of(finding) : (struct reproducer){0};
    char *script = reproducer.script ? escape_block(reproducer.script) : NULL;
    if (script && strlen(script) <= room) {
        fputs("### To see it without Jostle\n\n", out);
        // The script's header, up to its story, has the failure rate, the versions and the variables.
        const char *start = strstr(script, "# Shows:"), *end = start ? strstr(start, "# Exit status:") : NULL;
        if (end)
            put_block(out, text_format("%.*s", (int)(end - start), start));
        fputs("<details><summary>The script, with the scenario in it. Save it, and run it with "
              "Python.</summary>\n\n",
              out);
        put_code(out, "python", xstrdup(script));
        fputs("</details>\n\n", out);
        if (reproducer.gdb_commands)
            put_folded_block(out, "A gdb script that forces the thread switch",
                             escape_block(reproducer.gdb_commands));
    } else if (finding->folder && !finding->is_harness) {
        fputs("`jostle export CASE -o FILE.py` writes a script that shows it without Jostle.\n\n", out);
    }
    free(script);
    free(reproducer.script);
    free(reproducer.gdb_commands);
}

static void put_group(FILE *out, const struct group *group, size_t script_room) {
    const struct finding *shown = group->cases.items[0];
    struct summary summary;
    summary_make(shown, &summary);
    put_span(out, "## ", summary.headline, "\n\n");
    fprintf(out, "%s%s\n\n", kind_rows[shown->kind.id].meaning,
            summary.stress_only ? " **It was seen only under stress, and is not replayable.**" : "");
    if (summary.status)
        put_span(out, "- Status: ", summary.status, "\n");
    put_span(out, "- Signature: ", group->signature, "");
    fprintf(out, group->cases.count > 1 ? ", in %zu cases\n" : "\n", group->cases.count);
    put_setting(out, shown);
    fputc('\n', out);
    put_block(out, report_finding_text(shown, REPORT_BRIEF));
    put_reproducer(out, shown, script_room);

    if (shown->threads.count) {
        struct finding stacks_only = *shown;
        stacks_only.output = NULL;
        char *full = report_finding_text(&stacks_only, REPORT_FULL);
        const char *past_summary = strstr(full, "\n\n");
        if (past_summary)
            put_folded_block(out, "Every thread", xstrdup(past_summary + 2));
        free(full);
    }
    const char *output = or_empty(shown->output);
    if (*output)
        put_folded_block(out, "The end of the run's output", escape_block(text_tail(output, LONGEST_OUTPUT)));
    summary_free(&summary);
}

static void put_header(FILE *out, const struct report *report, const struct groups *groups) {
    char *findings = findings_total(groups), *campaigns = campaigns_total(report);
    fprintf(out, "**%s** from Jostle " JOSTLE_VERSION "%s%s.\n\n", findings, campaigns ? ": " : "",
            campaigns ? campaigns : "");
    free(findings);
    free(campaigns);
    char *lines = lines_total(&report->lines);
    if (lines)
        fprintf(out, "Line coverage: %s.\n\n", lines);
    free(lines);
    for (size_t index = 0; index < report->warnings.count && index < MOST_LISTED; index++)
        put_span(out, "Skipped: ", report->warnings.items[index], "\n\n");
    if (report->warnings.count > MOST_LISTED)
        fprintf(out, "Skipped: %zu more.\n\n", report->warnings.count - MOST_LISTED);
}

static void put_tested(FILE *out, const struct report *report) {
    for (size_t index = 0; index < report->campaigns.count && index < MOST_LISTED && ftell(out) < DETAILS_END;
         index++) {
        const struct campaign_record *campaign = &report->campaigns.items[index];
        struct tested_rows tested = tested_rows_make(&campaign->tested, true);
        if (tested.count)
            put_span(out, "## What was tested in ", target_label(&campaign->target), "\n\n");
        VEC_EACH (row, &tested) {
            fprintf(out, "- %s: ", row->label);
            put_span(out, "", row->text, row + 1 < tested.items + tested.count ? "\n" : "\n\n");
        }
        tested_rows_free(&tested);
    }
    if (report->campaigns.count > MOST_LISTED)
        fprintf(out, "The HTML report says what each of the %zu campaigns tested.\n\n",
                report->campaigns.count);
}

static void put_notes(FILE *out, const struct report *report) {
    size_t count = 0;
    VEC_EACH (campaign, &report->campaigns)
        VEC_EACH (note, &campaign->notes)
            if (count++ < MOST_LISTED)
                put_span(out, count == 1 ? "## Notes\n\n- " : "- ", *note, "\n");
    if (count > MOST_LISTED)
        fprintf(out, "- and %zu more\n", count - MOST_LISTED);
}

void markdown_write(FILE *out, const struct report *report, const struct groups *groups) {
    put_header(out, report, groups);
    bool has_scripts = groups->count && groups->count <= MOST_WITH_SCRIPTS && !report->without_source;
    size_t done = 0, script_room = has_scripts ? SCRIPTS_ROOM / groups->count : 0;
    for (bool fits = true; fits && done < groups->count; done += fits) {
        struct text_stream stream;
        put_group(text_stream_open(&stream), &groups->items[done], script_room);
        char *section = text_stream_close(&stream);
        fits = done == 0 || (size_t)ftell(out) + strlen(section) <= DETAILS_END;
        if (fits)
            fputs(section, out);
        free(section);
    }
    if (done < groups->count) {
        fprintf(out, "## %s\n\nFor the details of one, run `jostle report CASE --format markdown`.\n\n",
                count_text((long)(groups->count - done), "more finding").text);
        for (; done < groups->count && ftell(out) < DOCUMENT_END; done++) {
            const struct finding *shown = groups->items[done].cases.items[0];
            const char *status = status_name(shown->status);
            put_span(out, "- ", groups->items[done].signature, "");
            if (status)
                put_span(out, ", ", status, "");
            put_span(out, ": ", shown->folder ? shown->folder : target_label(&shown->target), "\n");
        }
        fprintf(out, done < groups->count ? "- and %zu more\n\n" : "\n", groups->count - done);
    }
    put_tested(out, report);
    put_notes(out, report);
}
