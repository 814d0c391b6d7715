/* The report as one page, with its plots drawn in SVG. It has no script, and loads nothing. */
#include <math.h>

#include "sim/sim.h"

enum { WIDTH = 900, HEIGHT = 200, LEFT = 56, TOP = 12, BOTTOM = 40, RIGHT = 24, BAR = 14, LABELS = 190 };

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\"><title>Berth simulation</title>\n"
    "<meta name=\"viewport\" content=\"width=device-width\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>:root{color-scheme:light dark}body{font:15px system-ui,sans-serif;max-width:62em;margin:2em auto;"
    "padding:0 1em}h2{font-size:1.1em;margin:1.6em 0 .4em}table{border-collapse:collapse}"
    "td,th{padding:.2em .8em;text-align:right;border-bottom:1px solid #8884;font-variant-numeric:tabular-nums}"
    "td:first-child{text-align:left;padding-left:0}svg{width:100%;font-size:12px}text{fill:currentColor}"
    "line{stroke:#8885}polyline{fill:none;stroke:currentColor;stroke-width:1.5}rect{fill:currentColor}"
    ".r0{color:#1f77b4}.r1{color:#e66b00}</style>\n<h1>Berth simulation</h1>\n";

static void add_text(struct buf *out, const char *text)
{
    SCOPED(buf, plain);
    buf_puts_printable(&plain, text);
    for (const char *at = buf_text(&plain); *at; at++) {
        if (strchr("<>&\"'", *at))
            buf_printf(out, "&#%d;", *at);
        else
            buf_add(out, at, 1);
    }
}

static void add_element(struct buf *out, const char *tag, const char *text)
{
    buf_printf(out, "<%s>", tag);
    add_text(out, text);
    buf_printf(out, "</%s>", tag);
}

static void add_grid(struct buf *out, const struct grid *grid)
{
    add_element(out, "h2", grid->title);
    buf_puts(out, "<table>");
    for (size_t i = 0; i < grid->cells.count; i++) {
        buf_puts(out, i % grid->width ? "" : "\n<tr>");
        add_element(out, i < grid->width ? "th" : "td", grid->cells.items[i]);
    }
    buf_puts(out, "</table>\n");
}

/* 1, 2 or 5 times a power of ten, so that at most five reach the value. */
static double tick_for(double value)
{
    double power = pow(10, floor(log10(MAX(value, 1) / 5)));
    return power * (value <= 5 * power ? 1 : value <= 10 * power ? 2 : value <= 25 * power ? 5 : 10);
}

struct unit {
    const char *name;
    double seconds;
};

static struct unit unit_for(double seconds)
{
    return seconds > 3 * 86400  ? (struct unit){"days", 86400}
           : seconds > 3 * 3600 ? (struct unit){"hours", 3600}
                                : (struct unit){"minutes", 60};
}

enum plotted { PLOT_GPUS, PLOT_CPUS, PLOT_WAITING };

static double value_at(const struct run *run, enum plotted what, size_t index)
{
    const struct sample *sample = &run->samples[index];
    double seconds = (double)MIN(run->sample_s, run->last_s - run->first_s - (int64_t)index * run->sample_s);
    return what == PLOT_WAITING ? sample->waiting_s / seconds
           : what == PLOT_GPUS  ? MAX(0, percent_of(sample->gpu_s, seconds * (double)run->gpus))
                                : MAX(0, percent_of(sample->cpu_s, seconds * (double)run->cpus));
}

static size_t count_samples(const struct run *run)
{
    return divide_up((uint64_t)(run->last_s - run->first_s), (uint64_t)run->sample_s);
}

static void add_axes(struct buf *out, double span_s, double top)
{
    struct unit unit = unit_for(span_s);
    double across = tick_for(span_s / unit.seconds), up = tick_for(top);
    for (int i = 0; i * up <= top; i++) {
        double y = TOP + HEIGHT * (1 - i * up / top);
        buf_printf(out,
                   "<line x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/><text x=\"%d\" y=\"%.1f\" "
                   "text-anchor=\"end\">%g</text>",
                   LEFT, LEFT + WIDTH, y, y, LEFT - 6, y + 4, i * up);
    }
    for (int i = 0; i * across * unit.seconds <= span_s; i++)
        buf_printf(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%g</text>",
                   LEFT + WIDTH * i * across * unit.seconds / span_s, TOP + HEIGHT + 16, i * across);
    buf_printf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s since the first submission</text>\n",
               LEFT + WIDTH / 2, TOP + HEIGHT + 34, unit.name);
}

static void open_plot(struct buf *out, const char *title, size_t height)
{
    add_element(out, "h2", title);
    buf_printf(out, "<svg role=\"img\" aria-label=\"%s\" viewBox=\"0 0 %d %zu\">", title, LEFT + WIDTH + RIGHT, height);
}

static void add_plot(struct buf *out, const struct report *report, enum plotted what, const char *title)
{
    double span_s = 1, top = what == PLOT_WAITING ? 1 : 100;
    for (const struct summary *summary = report->summaries; summary < report->summaries + report->count; summary++) {
        span_s = MAX(span_s, run_capacity_s(summary->run, 1));
        for (size_t i = 0; what == PLOT_WAITING && i < count_samples(summary->run); i++)
            top = MAX(top, value_at(summary->run, what, i));
    }
    top = ceil(top / tick_for(top)) * tick_for(top);
    open_plot(out, title, TOP + HEIGHT + BOTTOM);
    add_axes(out, span_s, top);
    for (size_t r = 0; r < report->count; r++) {
        const struct run *run = report->summaries[r].run;
        buf_printf(out, "<polyline class=\"r%zu\" points=\"", r);
        for (size_t i = 0; i < count_samples(run); i++)
            buf_printf(out, "%.1f,%.1f ", LEFT + WIDTH * MIN(1, ((double)i + 0.5) * (double)run->sample_s / span_s),
                       TOP + HEIGHT * (1 - value_at(run, what, i) / top));
        buf_puts(out, "\"/>\n");
    }
    buf_puts(out, "</svg>\n");
}

static void add_bars(struct buf *out, const struct report *report)
{
    const struct wait_groups *sizes = &report->summaries[0].by_size;
    size_t row_height = BAR * report->count + 8;
    double longest_s = 1;
    for (size_t r = 0; r < report->count; r++)
        VEC_EACH (group, &report->summaries[r].by_size)
            longest_s = MAX(longest_s, group->mean_s);
    struct unit unit = unit_for(longest_s);
    open_plot(out, "Mean wait by size", row_height * sizes->count + 1);
    for (size_t i = 0; i < sizes->count; i++) {
        buf_printf(out, "<text y=\"%zu\">%s</text>", row_height * i + row_height / 2, sizes->items[i].name);
        for (size_t r = 0; r < report->count; r++) {
            VEC_EACH (group, &report->summaries[r].by_size) {
                double width = (WIDTH - LABELS) * group->mean_s / longest_s;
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
    buf_puts(out, head);
    for (size_t i = 0; report->count > 1 && i < report->count; i++) {
        buf_printf(out, "<p><b class=\"r%zu\">&#9632;</b> ", i);
        add_text(out, report->summaries[i].run->title);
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
        add_element(out, "li", *note);
    buf_puts(out, "</ul></html>\n");
}
