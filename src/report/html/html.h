// The parts of the HTML page. It has no script and loads nothing, and its policy forbids both.
#pragma once

#include "report/formats.h"
#include "report/wording.h"

struct page {
    FILE *out;
    const struct report *report;
    const struct groups *groups;
    char *source_root;
};

// A thread has one colour all over the page: that of the class c0 to c5.
static inline int thread_colour(long thread) {
    return thread < 0 ? 0 : (int)(thread % 6);
}

// The id of a finding's card. It comes from the signature, so a link holds from one report to the next.
struct short_text finding_anchor(const char *signature);

void html_thread_chip(FILE *out, long thread);
void html_finding(const struct page *page, const struct group *group);
// These three write their own headings, and nothing when they have nothing to show.
void html_lanes(FILE *out, const struct finding *finding);
void html_excerpts(const struct page *page, const struct finding *shown, const struct summary *summary);
void html_stacks(FILE *out, const struct finding *finding, bool compact);
void html_campaign(const struct page *page, const struct campaign_record *campaign);
void html_lines(const struct page *page);
