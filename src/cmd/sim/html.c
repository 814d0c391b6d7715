#include "cmd/sim/html.h"

#include "lib/format/html.h"

enum { BAR = 14, LABELS = 190 };

static void add_grid(struct buf *out, const struct grid *grid)
{
    html_element(out, "h2", grid->title);
    buf_puts(out, "<table>");
    for (size_t i = 0; i < grid->cells.count; i++) {
        buf_puts(out, i % grid->width ? "" : "\n<tr>");
        html_element(out, i < grid->width ? "th" : "td", grid->cells.items[i]);
    }
    buf_puts(out, "</table>\n");
}

enum plotted { PLOT_GPUS, PLOT_CPUS, PLOT_WAITING };

static double value_at(const struct sim_run *run, enum plotted what, size_t index)
{
    const struct sample *sample = &run->samples[index];
    double seconds = (double)MIN(run->sample_s, run->last_s - run->first_s - (int64_t)index * run->sample_s);
    if (what == PLOT_WAITING)
        return sample->waiting_s / seconds;
    if (what == PLOT_GPUS)
        return MAX(0, percent_of(sample->gpu_s, seconds * (double)run->gpus));
    return MAX(0, percent_of(sample->cpu_s, seconds * (double)run->cpus));
}

static size_t count_samples(const struct sim_run *run)
{
    return divide_up((uint64_t)(run->last_s - run->first_s), (uint64_t)run->sample_s);
}

static void add_plot(struct buf *out, const struct report *report, enum plotted what, const char *title)
{
    struct plot plot = {out, 1, what == PLOT_WAITING ? 1 : 100};
    for (const struct summary *summary = report->summaries; summary < report->summaries + report->count; summary++) {
        plot.span_s = MAX(plot.span_s, run_capacity_s(summary->run, 1));
        for (size_t i = 0; what == PLOT_WAITING && i < count_samples(summary->run); i++)
            plot.top = MAX(plot.top, value_at(summary->run, what, i));
    }
    plot_begin(&plot, title);
    for (size_t r = 0; r < report->count; r++) {
        const struct sim_run *run = report->summaries[r].run;
        plot_begin_line(&plot, r);
        for (size_t i = 0; i < count_samples(run); i++)
            plot_point(&plot, ((double)i + 0.5) * (double)run->sample_s, value_at(run, what, i));
        plot_end_line(&plot);
    }
    plot_end(&plot);
}

static void add_bars(struct buf *out, const struct report *report)
{
    const struct wait_groups *sizes = &report->summaries[0].by_size;
    size_t row_height = BAR * report->count + 8;
    double longest_s = 1;
    for (size_t r = 0; r < report->count; r++)
        VEC_EACH (group, &report->summaries[r].by_size)
            longest_s = MAX(longest_s, group->mean_s);
    struct time_unit unit = time_unit_for(longest_s);
    html_open_drawing(out, "Mean wait by size", row_height * sizes->count + 1);
    for (size_t i = 0; i < sizes->count; i++) {
        buf_printf(out, "<text y=\"%zu\">%s</text>", row_height * i + row_height / 2, sizes->items[i].name);
        for (size_t r = 0; r < report->count; r++) {
            VEC_EACH (group, &report->summaries[r].by_size) {
                double width = (PLOT_WIDTH - LABELS) * group->mean_s / longest_s;
                size_t y = row_height * i + BAR * r;
                if (streq(group->name, sizes->items[i].name))
                    buf_printf(out,
                               "<rect class=\"r%zu\" x=\"%d\" y=\"%zu\" width=\"%.1f\" height=\"%d\"/>"
                               "<text x=\"%.1f\" y=\"%zu\">%.1f %s</text>\n",
                               r, LABELS, y, width, BAR - 2, LABELS + width + 6, y + BAR - 3,
                               group->mean_s / unit.seconds, unit.name);
            }
        }
    }
    buf_puts(out, "</svg>\n");
}

void format_report_html(struct buf *out, const struct report *report)
{
    SCOPED(arena, arena);
    SCOPED(words, notes);
    struct grid grids[GRIDS] = {0};
    bool has_gpus = report->summaries[0].run->gpus;
    html_begin(out, "Berth simulation", "");
    html_element(out, "h1", "Berth simulation");
    for (size_t i = 0; report->count > 1 && i < report->count; i++) {
        buf_printf(out, "<p><b class=\"r%zu\">&#9632;</b> ", i);
        html_text(out, report->summaries[i].run->title);
        buf_puts(out, "</p>\n");
    }
    add_plot(out, report, has_gpus ? PLOT_GPUS : PLOT_CPUS, has_gpus ? "GPUs in use, %" : "CPUs in use, %");
    add_plot(out, report, PLOT_WAITING, "Jobs waiting");
    add_bars(out, report);
    report_make_grids(report, &arena, grids);
    for (size_t i = 0; i < GRIDS; i++) {
        if (grids[i].cells.count)
            add_grid(out, &grids[i]);
        words_done(&grids[i].cells);
    }
    report_list_notes(report, &arena, &notes);
    buf_puts(out, "<h2>The trace</h2><ul>\n");
    VEC_EACH (note, &notes)
        html_element(out, "li", *note);
    buf_puts(out, "</ul></html>\n");
}
