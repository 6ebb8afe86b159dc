// Line coverage, a row for each source file.
#include "report/escape.h"
#include "report/html/html.h"
#include "util/json.h"

enum { MOST_OPEN = 20 };

static void write_row(FILE *out, const json_t *file) {
    json_int_t hit = json_get_integer(file, "hit", 0), lines = json_get_integer(file, "lines", 0);
    double percent = lines > 0 ? 100.0 * (double)hit / (double)lines : 0;
    markup_print(out, "<tr><th>%s</th><td>%s of %s</td><td>%.0f%%<span class=\"bar\">",
                 json_get_text(file, "file", ""), count_text(hit, "").text, count_text(lines, "").text,
                 percent);
    if (hit)
        markup_print(out, "<i style=\"width:%.1f%%\"></i>", percent);
    fputs("</span></td></tr>\n", out);
}

void html_lines(const struct page *page) {
    const json_t *files = page->report->lines;
    char *tally = lines_tally(page->report);
    if (!tally)
        return;
    markup_print(
        page->out,
        "<h2 id=\"lines\">Line coverage</h2>\n<details class=\"card\"%s><summary class=\"fixed\"><h3>%s</h3>"
        "<span class=\"tags\"><span class=\"tag\">%s</span></span></summary>\n<div class=\"body\">\n"
        "<table class=\"levers lines\"><thead><tr><th>File</th><th>Lines that ran</th><th>Share</th></tr>"
        "</thead><tbody>\n",
        json_array_size(files) <= MOST_OPEN ? " open" : "", tally,
        count_text((json_int_t)json_array_size(files), "file").text);
    for (size_t index = 0; index < json_array_size(files); index++)
        write_row(page->out, json_array_get(files, index));
    fputs("</tbody></table>\n</div></details>\n", page->out);
    free(tally);
}
