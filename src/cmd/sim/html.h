/* html: the report as one page, with its plots drawn in SVG. It has no script, and loads nothing. */
#pragma once

#include "cmd/sim/report.h"

void format_report_html(struct buf *out, const struct report *report);
