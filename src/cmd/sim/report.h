/* report: what is shown of the config as it is, and of any changed one. The text and the page share its words and
 * tables. */
#pragma once

#include "cmd/sim/summary.h"

struct report {
    const char *path;
    const struct trace *trace;
    struct summary summaries[2];
    size_t count;
};

/* A table of text. The first row has the titles, and the first column the names. */
struct grid {
    const char *title;
    size_t width;
    struct words cells;
};

enum { GRIDS = 4 };

/* A grid that would be empty has no cells. The caller frees each grid's cells. */
void report_make_grids(const struct report *report, struct arena *arena, struct grid grids[GRIDS]);
/* What was read, assumed and left out, a line each. */
void report_list_notes(const struct report *report, struct arena *arena, struct words *notes);
