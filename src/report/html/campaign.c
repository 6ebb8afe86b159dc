// A campaign's card: coverage against time, what each lever did, and its notes.
#include "report/escape.h"
#include "report/html/html.h"
#include "report/tested.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum {
    MOST_OPEN = 2,
    CHART_SIDE = 1000, // of the curve's own coordinates, which stretch to the picture
    SMALLEST_STEP = 3, // across, in those coordinates; closer samples are merged
    MOST_NOTES = 50,
    MOST_FLAGS = 40,
};

struct found {
    const struct finding **items;
    size_t count, capacity;
};

struct axis {
    double step, end;
};

// Round numbers, in at most five steps.
static struct axis axis_for(double largest, double smallest_step) {
    largest = fmin(fmax(largest, smallest_step), 1e15);
    double power = pow(10, floor(log10(largest / 5))), step = power;
    static const double multiples[] = {2, 5, 10};
    for (size_t index = 0; index < COUNT_OF(multiples) && largest / step > 5; index++)
        step = power * multiples[index];
    step = fmax(step, smallest_step);
    return (struct axis){step, ceil(largest / step) * step};
}

static double share_of(double value, double whole) {
    return whole > 0 ? fmin(fmax(value / whole, 0), 1) : 0;
}

// Coverage holds between samples, so the curve is a staircase.
static void draw_curve(FILE *out, const struct campaign_record *campaign, double span, double top) {
    struct text_stream stream;
    FILE *path = text_stream_open(&stream);
    size_t count = campaign->coverage.count;
    double drawn = -SMALLEST_STEP;
    fprintf(path, "M0 %d", CHART_SIDE);
    for (size_t index = 0; index < count; index++) {
        const struct coverage_sample *sample = &campaign->coverage.items[index];
        double x = share_of(sample->seconds, span) * CHART_SIDE;
        if (x - drawn < SMALLEST_STEP && index + 1 < count)
            continue;
        drawn = fmax(x, drawn);
        fprintf(path, "H%.0fV%.0f", drawn, (1 - share_of((double)sample->reached, top)) * CHART_SIDE);
    }
    char *steps = text_stream_close(&stream);
    markup_print(
        out,
        "<svg viewBox=\"0 0 %d %d\" preserveAspectRatio=\"none\"><path class=\"area\" d=\"%sH%dV%dz\"/>"
        "<path class=\"curve\" d=\"%sH%d\"/></svg>\n",
        CHART_SIDE, CHART_SIDE, steps, CHART_SIDE, CHART_SIDE, steps, CHART_SIDE);
    free(steps);
}

static void draw_axes(FILE *out, double span, struct axis up) {
    for (int tick = 0; tick * up.step <= up.end * 1.001; tick++) {
        double value = tick * up.step, y = 100 - share_of(value, up.end) * 100;
        fprintf(out,
                "<line x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/><text class=\"up\" x=\"-6\" "
                "y=\"%.2f%%\">%g%s</text>",
                y, y, y,
                value >= 1e6   ? value / 1e6
                : value >= 1e4 ? value / 1e3
                               : value,
                value >= 1e6   ? "M"
                : value >= 1e4 ? "k"
                               : "");
    }
    double unit = span >= 7200 ? 3600 : span >= 180 ? 60 : 1;
    struct axis across = axis_for(span / unit, 0.001);
    for (int tick = 0; tick <= 5 && tick * across.step * unit <= span * 1.001; tick++)
        fprintf(out, "<text class=\"across\" x=\"%.2f%%\" y=\"100%%\" dy=\"18\">%g %s</text>",
                share_of(tick * across.step * unit, span) * 100, tick * across.step,
                unit == 1    ? "s"
                : unit == 60 ? "min"
                             : "h");
}

static void draw_flags(FILE *out, const struct found *found, double span) {
    for (size_t index = 0; index < found->count && index < MOST_FLAGS; index++) {
        double seconds = found->items[index]->first_seconds, x = share_of(seconds, span) * 100;
        const char *signature = found->items[index]->signature;
        if (seconds >= 0)
            markup_print(
                out,
                "<a class=\"flag\" href=\"#%s\"><title>%s, at %s</title><line x1=\"%.2f%%\" x2=\"%.2f%%\" "
                "y2=\"100%%\"/><circle cx=\"%.2f%%\" r=\"5\"/></a>\n",
                finding_anchor(signature).text, signature, duration_text(seconds).text, x, x, x);
    }
}

static void write_coverage(FILE *out, const struct campaign_record *campaign, const struct found *found) {
    if (!campaign->coverage.count)
        return;
    double span = fmax(campaign->seconds, 0.001), most = 0, last_rise = 0;
    VEC_EACH (sample, &campaign->coverage) {
        span = fmax(span, sample->seconds);
        if ((double)sample->reached > most) {
            most = (double)sample->reached;
            last_rise = sample->seconds;
        }
    }
    struct axis up = axis_for(most, 1);
    fputs("<h4>Coverage</h4>\n<figure class=\"coverage\"><svg aria-label=\"Coverage against time\" "
          "height=\"160\">",
          out);
    draw_axes(out, span, up);
    draw_curve(out, campaign, span, up.end);
    draw_flags(out, found, span);
    markup_print(
        out,
        "</svg><figcaption>Distinct sites and cross-thread conflicts: %s, the last new one at %s of %s.%s",
        count_text((long)most, "").text, duration_text(last_rise).text, duration_text(span).text,
        found->count ? " A pin marks the first sight of a finding." : "");
    if (found->count > MOST_FLAGS)
        markup_print(out, " %zu more have none.", found->count - MOST_FLAGS);
    fputs("</figcaption></figure>\n", out);
}

static size_t count_needing(const struct found *found, const char *lever) {
    size_t count = 0;
    VEC_EACH (finding, found)
        count += ((*finding)->faults.levers & LEVER_BIT(lever_named(lever))) != 0;
    return count;
}

static void write_levers(FILE *out, const struct campaign_record *campaign, const struct found *found) {
    if (!campaign->levers.count)
        return;
    fputs(
        "<h4>Levers</h4>\n<table class=\"levers\"><thead><tr><th>Lever</th><th>Sites where it could act</th>"
        "<th>Runs it acted in</th><th>Findings that need it</th></tr></thead><tbody>\n",
        out);
    VEC_EACH (lever, &campaign->levers) {
        const char *name = lever->name;
        long chances = lever->chances, fired = lever->fired;
        markup_print(out, "<tr><th>%s</th><td>%s</td><td>", name, count_text(chances, "").text);
        if (fired > 0)
            markup_print(out, "%s<span class=\"bar\"><i style=\"width:%.1f%%\"></i></span>",
                         count_text(fired, "").text, share_of((double)fired, (double)campaign->runs) * 100);
        else
            markup_print(out, "<span class=\"idle\">%s</span>",
                         chances > 0 ? "never acted" : "had no chance");
        markup_print(out, "</td><td>%zu</td></tr>\n", count_needing(found, name));
    }
    fputs("</tbody></table>\n", out);
}

static void write_tested(FILE *out, const struct tested *tested) {
    struct tested_rows rows = tested_rows_make(tested, false);
    fputs(rows.count ? "<h4>What was tested</h4>\n<dl class=\"tested\">\n" : "", out);
    VEC_EACH (row, &rows)
        markup_print(out, "<dt>%s</dt><dd>%s</dd>\n", row->label, row->text);
    fputs(rows.count ? "</dl>\n" : "", out);
    tested_rows_free(&rows);
}

static void write_notes(FILE *out, const struct words *notes) {
    size_t count = notes->count;
    if (!count)
        return;
    fputs("<h4>Notes</h4>\n<ul class=\"notes\">\n", out);
    for (size_t index = 0; index < count && index < MOST_NOTES; index++)
        markup_print(out, "<li>%s</li>\n", notes->items[index]);
    if (count > MOST_NOTES)
        markup_print(out, "<li class=\"more\">and %zu more</li>\n", count - MOST_NOTES);
    fputs("</ul>\n", out);
}

static bool is_directly_in(const char *path, const char *folder) {
    if (!path || !folder)
        return false;
    if (text_equals(folder, "."))
        return !strchr(path, '/');
    return text_starts_with(path, folder) && strrchr(path, '/') == path + strlen(folder);
}

void html_campaign(const struct page *page, const struct campaign_record *campaign) {
    FILE *out = page->out;
    struct found found = {0};
    VEC_EACH (finding, &page->report->findings)
        if (is_directly_in((*finding)->folder, campaign->folder))
            VEC_PUSH(&found, *finding);
    size_t listed = campaign->findings.count;
    size_t findings = listed > found.count ? listed : found.count;
    long runs = campaign->runs;
    markup_print(out,
                 "<details class=\"card campaign\"%s><summary class=\"%s\"><h3>%s</h3><span class=\"tags\">"
                 "<span class=\"tag status\">%s</span>",
                 page->report->campaigns.count <= MOST_OPEN ? " open" : "",
                 findings                  ? ""
                 : !why_untested(campaign) ? "fixed"
                                           : "known",
                 target_label(&campaign->target),
                 findings                  ? count_text((long)findings, "finding").text
                 : !why_untested(campaign) ? "no findings"
                                           : "tested nothing");
    if (runs >= 0)
        markup_print(out, "<span class=\"tag\">%s in %s</span>", count_text(runs, "run").text,
                     duration_text(campaign->seconds).text);
    if (campaign->seed >= 0)
        markup_print(out, "<span class=\"tag\">seed %ld</span>", campaign->seed);
    markup_print(out, "<small>%s</small></span></summary>\n<div class=\"body\">\n",
                 campaign->folder ? campaign->folder : "");
    write_tested(out, &campaign->tested);
    write_coverage(out, campaign, &found);
    write_levers(out, campaign, &found);
    write_notes(out, &campaign->notes);
    fputs("</div></details>\n", out);
    VEC_FREE(&found);
}
