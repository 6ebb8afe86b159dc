// A campaign's card: coverage against time, what each lever did, and its notes.
#include "report/escape.h"
#include "report/html/html.h"
#include "util/json.h"
#include "util/text.h"

#include <math.h>
#include <string.h>

enum {
    MOST_OPEN = 2,
    CHART_SIDE = 1000, // of the curve's own coordinates, which stretch to the picture
    SMALLEST_STEP = 3, // across, in those coordinates; closer samples are merged
    MOST_NOTES = 50,
    MOST_LEVERS = 32,
    MOST_FLAGS = 40,
};

struct found {
    const json_t **items;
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

static double sample_part(const json_t *coverage, size_t index, size_t part) {
    return json_number_value(json_array_get(json_array_get(coverage, index), part));
}

// Coverage holds between samples, so the curve is a staircase.
static void draw_curve(FILE *out, const json_t *coverage, double span, double top) {
    struct text_stream stream;
    FILE *path = text_stream_open(&stream);
    size_t count = json_array_size(coverage);
    double drawn = -SMALLEST_STEP;
    fprintf(path, "M0 %d", CHART_SIDE);
    for (size_t index = 0; index < count; index++) {
        double x = share_of(sample_part(coverage, index, 0), span) * CHART_SIDE;
        if (x - drawn < SMALLEST_STEP && index + 1 < count)
            continue;
        drawn = fmax(x, drawn);
        fprintf(path, "H%.0fV%.0f", drawn, (1 - share_of(sample_part(coverage, index, 1), top)) * CHART_SIDE);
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
        double seconds = json_get_number(found->items[index], "first_seconds", -1),
               x = share_of(seconds, span) * 100;
        const char *signature = json_get_text(found->items[index], "signature", "failure");
        if (seconds >= 0)
            markup_print(
                out,
                "<a class=\"flag\" href=\"#%s\"><title>%s, at %s</title><line x1=\"%.2f%%\" x2=\"%.2f%%\" "
                "y2=\"100%%\"/><circle cx=\"%.2f%%\" r=\"5\"/></a>\n",
                finding_anchor(signature).text, signature, duration_text(seconds).text, x, x, x);
    }
}

static void write_coverage(FILE *out, const json_t *campaign, const struct found *found) {
    const json_t *coverage = json_object_get(campaign, "coverage");
    if (!json_array_size(coverage))
        return;
    double span = fmax(json_get_number(campaign, "seconds", 0), 0.001), most = 0, last_rise = 0;
    for (size_t index = 0; index < json_array_size(coverage); index++) {
        span = fmax(span, sample_part(coverage, index, 0));
        if (sample_part(coverage, index, 1) > most) {
            most = fmin(sample_part(coverage, index, 1), 1e15);
            last_rise = sample_part(coverage, index, 0);
        }
    }
    struct axis up = axis_for(most, 1);
    fputs("<h4>Coverage</h4>\n<figure class=\"coverage\"><svg aria-label=\"Coverage against time\" "
          "height=\"160\">",
          out);
    draw_axes(out, span, up);
    draw_curve(out, coverage, span, up.end);
    draw_flags(out, found, span);
    markup_print(
        out,
        "</svg><figcaption>Distinct places and cross-thread conflicts: %s, the last new one at %s of %s.%s"
        "</figcaption></figure>\n",
        count_text((json_int_t)most, "").text, duration_text(last_rise).text, duration_text(span).text,
        found->count ? " A pin marks the first sight of a finding." : "");
}

static size_t count_needing(const struct found *found, const char *lever) {
    size_t count = 0, index;
    const json_t *fault;
    VEC_EACH (finding, found)
        json_array_foreach (json_object_get(*finding, "faults"), index, fault)
            count += text_equals(json_string_value(fault), lever);
    return count;
}

static void write_levers(FILE *out, const json_t *campaign, const struct found *found) {
    json_t *levers = json_object_get(campaign, "levers"), *lever;
    if (!json_object_size(levers))
        return;
    fputs("<h4>Levers</h4>\n<table class=\"levers\"><thead><tr><th>Lever</th><th>Places it could act</th>"
          "<th>Runs it acted in</th><th>Findings that need it</th></tr></thead><tbody>\n",
          out);
    const char *name;
    size_t written = 0;
    json_object_foreach (levers, name, lever) {
        if (written++ == MOST_LEVERS)
            break;
        json_int_t chances = json_get_integer(lever, "chances", 0),
                   fired = json_get_integer(lever, "fired", 0);
        markup_print(out, "<tr><th>%s</th><td>%s</td><td>", name, count_text(chances, "").text);
        if (fired > 0)
            markup_print(out, "%s<span class=\"bar\"><i style=\"width:%.1f%%\"></i></span>",
                         count_text(fired, "").text,
                         share_of((double)fired, json_get_number(campaign, "runs", 0)) * 100);
        else
            markup_print(out, "<span class=\"idle\">%s</span>",
                         chances > 0 ? "never acted" : "had no chance");
        markup_print(out, "</td><td>%zu</td></tr>\n", count_needing(found, name));
    }
    fputs("</tbody></table>\n", out);
}

static void write_notes(FILE *out, const json_t *notes) {
    size_t count = json_array_size(notes);
    if (!count)
        return;
    fputs("<h4>Notes</h4>\n<ul class=\"notes\">\n", out);
    for (size_t index = 0; index < count && index < MOST_NOTES; index++)
        if (json_is_string(json_array_get(notes, index)))
            markup_print(out, "<li>%s</li>\n", json_string_value(json_array_get(notes, index)));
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

void html_campaign(const struct page *page, const struct report_item *campaign) {
    FILE *out = page->out;
    struct found found = {0};
    VEC_EACH (finding, &page->report->findings)
        if (is_directly_in(finding->path, campaign->path))
            VEC_PUSH(&found, finding->json);
    size_t listed = json_array_size(json_object_get(campaign->json, "findings"));
    size_t findings = listed > found.count ? listed : found.count;
    json_int_t runs = json_get_integer(campaign->json, "runs", -1);
    markup_print(out,
                 "<details class=\"card campaign\"%s><summary class=\"%s\"><h3>%s</h3><span class=\"tags\">"
                 "<span class=\"tag status\">%s</span>",
                 page->report->campaigns.count <= MOST_OPEN ? " open" : "",
                 findings ? ""
                 : runs   ? "fixed"
                          : "known",
                 target_label(campaign->json),
                 findings ? count_text((json_int_t)findings, "finding").text
                 : runs   ? "no findings"
                          : "tested nothing");
    if (runs >= 0)
        markup_print(out, "<span class=\"tag\">%s in %s</span>", count_text(runs, "run").text,
                     duration_text(json_get_number(campaign->json, "seconds", 0)).text);
    if (json_is_integer(json_object_get(campaign->json, "seed")))
        markup_print(out, "<span class=\"tag\">seed %lld</span>",
                     json_get_integer(campaign->json, "seed", 0));
    markup_print(out, "<small>%s</small></span></summary>\n<div class=\"body\">\n",
                 campaign->path ? campaign->path : "");
    write_coverage(out, campaign->json, &found);
    write_levers(out, campaign->json, &found);
    write_notes(out, json_object_get(campaign->json, "notes"));
    fputs("</div></details>\n", out);
    VEC_FREE(&found);
}
