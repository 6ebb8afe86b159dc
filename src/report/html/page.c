#include "report/escape.h"
#include "report/html/html.h"
#include "report/source.h"

extern const char report_page_style[]; // style.css

void html_thread_chip(FILE *out, long thread) {
    markup_print(out, "<span class=\"thread c%d\">%s</span>", thread_colour(thread),
                 thread_name(thread).text);
}

static void write_head(FILE *out, const char *title) {
    markup_print(
        out,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
        "<meta http-equiv=\"Content-Security-Policy\" "
        "content=\"default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">\n"
        "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
        "<meta name=\"generator\" content=\"Jostle " JOSTLE_VERSION "\">\n"
        "<title>Jostle: %s</title>\n",
        title);
    fprintf(out, "<style>\n%s</style>\n</head>\n", report_page_style);
}

static void write_warnings(const struct page *page) {
    if (!page->report->warnings.count)
        return;
    markup_print(page->out,
                 "<details class=\"notice\" id=\"skipped\"%s><summary>This report is incomplete: %s "
                 "could not be read</summary><ul>\n",
                 page->report->warnings.count <= 5 ? " open" : "",
                 count_text((long)page->report->warnings.count, "file").text);
    VEC_EACH (warning, &page->report->warnings)
        markup_print(page->out, "<li>%s</li>\n", *warning);
    fputs("</ul></details>\n", page->out);
}

static void write_header(const struct page *page, const char *title) {
    const struct report *report = page->report;
    markup_print(page->out, "<header><p class=\"brand\">Jostle report</p><h1>%s</h1><p class=\"quiet\">",
                 title);
    char *campaigns = campaigns_total(report);
    if (report->findings.count > page->groups->count)
        markup_print(page->out, "%s, grouped by signature. ",
                     count_text((long)report->findings.count, "case").text);
    if (campaigns)
        markup_print(page->out, "<a href=\"#campaigns\">%s</a>.", campaigns);
    fputs("</p></header>\n", page->out);
    free(campaigns);
}

void html_write(FILE *out, const struct report *report, const struct groups *groups) {
    struct page page = {out, report, groups, source_root_find(report->source_root)};
    char *title = findings_total(groups);
    write_head(out, title);
    fputs("<body>\n", out);
    write_header(&page, title);
    fputs("<main>\n", out);
    write_warnings(&page);
    if (groups->count)
        fputs("<h2 id=\"findings\">Findings</h2>\n", out);
    VEC_EACH (group, groups)
        html_finding(&page, group);
    if (report->campaigns.count)
        fputs("<h2 id=\"campaigns\">Campaigns</h2>\n", out);
    VEC_EACH (campaign, &report->campaigns)
        html_campaign(&page, campaign);
    html_lines(&page);
    fputs("</main>\n<footer class=\"quiet\">Written by Jostle " JOSTLE_VERSION
          ".</footer>\n</body>\n</html>\n",
          out);
    free(title);
    free(page.source_root);
}
