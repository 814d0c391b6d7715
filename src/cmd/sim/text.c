#include "cmd/sim/text.h"

#include <inttypes.h>

static void format_grid(struct buf *out, const struct grid *grid)
{
    size_t *widths = xcalloc(grid->width, sizeof(*widths));
    for (size_t i = 0; i < grid->cells.count; i++)
        widths[i % grid->width] = MAX(widths[i % grid->width], strlen(grid->cells.items[i]));
    buf_printf(out, "\n%s\n", grid->title);
    for (size_t i = 0; i < grid->cells.count; i++) {
        size_t column = i % grid->width, gap = widths[column] - strlen(grid->cells.items[i]);
        buf_fill(out, ' ', column ? gap + 2 : 2);
        buf_puts_printable(out, grid->cells.items[i]);
        buf_fill(out, ' ', column ? 0 : gap);
        buf_puts(out, column + 1 == grid->width ? "\n" : "");
    }
    free(widths);
}

void format_report_text(struct buf *out, const struct report *report)
{
    SCOPED(arena, arena);
    SCOPED(words, notes);
    struct grid grids[GRIDS] = {0};
    report_list_notes(report, &arena, &notes);
    VEC_EACH (note, &notes) {
        buf_puts_printable(out, *note);
        buf_puts(out, "\n");
    }
    report_make_grids(report, &arena, grids);
    for (size_t i = 0; i < GRIDS; i++) {
        if (grids[i].cells.count)
            format_grid(out, &grids[i]);
        words_done(&grids[i].cells);
    }
}

void format_jobs_csv(struct buf *out, const struct sim_run *run)
{
    const struct trace *trace = run->trace;
    const struct traced **by_row = xcalloc(trace->rows + 1, sizeof(*by_row));
    VEC_EACH (job, &trace->jobs)
        by_row[job->row] = job;
    buf_puts(out, "row,submit_s,start_s,end_s,nodes,gpus,nodelist\n");
    for (uint32_t row = 1; row <= trace->rows; row++) {
        const struct job_result *result = by_row[row] ? &run->results[by_row[row] - trace->jobs.items] : NULL;
        if (!result || !result->ran)
            continue;
        const char *quote = strchr(result->node_list, ',') ? "\"" : "";
        buf_printf(out, "%u,%" PRId64 ",%" PRId64 ",%" PRId64 ",%u,%s,%s%s%s\n", row, by_row[row]->submit_s,
                   result->start_s, result->end_s, result->nodes, result->gpus, quote, result->node_list, quote);
    }
    free(by_row);
}
