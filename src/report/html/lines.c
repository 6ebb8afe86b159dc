// Line coverage, a row for each source file.
#include "report/escape.h"
#include "report/html/html.h"

enum { MOST_OPEN = 20 };

static void write_row(FILE *out, const struct file_coverage *file) {
    long hit = file->hit, lines = file->lines;
    double percent = lines > 0 ? 100.0 * (double)hit / (double)lines : 0;
    markup_print(out, "<tr><th>%s</th><td>%s of %s</td><td>%.0f%%<span class=\"bar\">", file->file,
                 count_text(hit, "").text, count_text(lines, "").text, percent);
    if (hit)
        markup_print(out, "<i style=\"width:%.1f%%\"></i>", percent);
    fputs("</span></td></tr>\n", out);
}

void html_lines(const struct page *page) {
    const struct line_coverage *files = &page->report->lines;
    char *total = lines_total(files);
    if (!total)
        return;
    markup_print(
        page->out,
        "<h2 id=\"lines\">Line coverage</h2>\n<details class=\"card\"%s><summary class=\"fixed\"><h3>%s</h3>"
        "<span class=\"tags\"><span class=\"tag\">%s</span></span></summary>\n<div class=\"body\">\n"
        "<table class=\"levers lines\"><thead><tr><th>File</th><th>Lines that ran</th><th>Share</th></tr>"
        "</thead><tbody>\n",
        files->count <= MOST_OPEN ? " open" : "", total, count_text((long)files->count, "file").text);
    VEC_EACH (file, files)
        write_row(page->out, file);
    fputs("</tbody></table>\n</div></details>\n", page->out);
    free(total);
}
