#include "lib/format/html.h"

#include <math.h>

enum { HEIGHT = 200, LEFT = 56, TOP = 12, BOTTOM = 40, RIGHT = 24 };

static const char default_style[] =
    ":root{color-scheme:light dark}body{font:15px system-ui,sans-serif;max-width:62em;margin:2em auto;"
    "padding:0 1em}h2{font-size:1.1em;margin:1.6em 0 .4em}table{border-collapse:collapse}"
    "td,th{padding:.2em .8em;text-align:right;border-bottom:1px solid #8884;font-variant-numeric:tabular-nums}"
    "td:first-child{text-align:left;padding-left:0}svg{width:100%;font-size:12px}text{fill:currentColor}"
    "line{stroke:#8885}polyline{fill:none;stroke:currentColor;stroke-width:1.5}rect{fill:currentColor}"
    ".r0{color:#1f77b4}.r1{color:#e66b00}";

void html_begin(struct buf *out, const char *title, const char *style)
{
    buf_puts(out, "<!DOCTYPE html>\n<html lang=\"en\"><meta charset=\"utf-8\">");
    html_element(out, "title", title);
    buf_printf(out,
               "\n<meta name=\"viewport\" content=\"width=device-width\">\n"
               "<meta http-equiv=\"Content-Security-Policy\" content=\"" HTML_POLICY "\">\n<style>%s%s</style>\n",
               default_style, style);
}

void html_text(struct buf *out, const char *text)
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

void html_element(struct buf *out, const char *tag, const char *text)
{
    buf_printf(out, "<%s>", tag);
    html_text(out, text);
    buf_printf(out, "</%s>", tag);
}

struct time_unit time_unit_for(double seconds)
{
    return seconds > 3 * 86400  ? (struct time_unit){"days", 86400}
           : seconds > 3 * 3600 ? (struct time_unit){"hours", 3600}
                                : (struct time_unit){"minutes", 60};
}

/* 1, 2 or 5 times a power of ten, so that at most five reach the value. */
static double tick_for(double value)
{
    double power = pow(10, floor(log10(MAX(value, 1) / 5)));
    if (value <= 5 * power)
        return power;
    if (value <= 10 * power)
        return 2 * power;
    if (value <= 25 * power)
        return 5 * power;
    return 10 * power;
}

static void add_axes(const struct plot *plot)
{
    struct time_unit unit = time_unit_for(plot->span_s);
    double across = tick_for(plot->span_s / unit.seconds);
    double up = tick_for(plot->top);
    for (int i = 0; i * up <= plot->top; i++) {
        double y = TOP + HEIGHT * (1 - i * up / plot->top);
        buf_printf(plot->out,
                   "<line x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/><text x=\"%d\" y=\"%.1f\" "
                   "text-anchor=\"end\">%g</text>",
                   LEFT, LEFT + PLOT_WIDTH, y, y, LEFT - 6, y + 4, i * up);
    }
    for (int i = 0; i * across * unit.seconds <= plot->span_s; i++) {
        double part = i * across * unit.seconds / plot->span_s;
        buf_printf(plot->out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%g</text>",
                   LEFT + PLOT_WIDTH * (plot->ends_now ? 1 - part : part), TOP + HEIGHT + 16, i * across);
    }
    buf_printf(plot->out, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">%s %s</text>\n", LEFT + PLOT_WIDTH / 2,
               TOP + HEIGHT + 34, unit.name, plot->ends_now ? "ago" : "since the first submission");
}

void html_open_drawing(struct buf *out, const char *title, size_t height)
{
    html_element(out, "h2", title);
    buf_puts(out, "<svg role=\"img\" aria-label=\"");
    html_text(out, title);
    buf_printf(out, "\" viewBox=\"0 0 %d %zu\">", LEFT + PLOT_WIDTH + RIGHT, height);
}

void plot_begin(struct plot *plot, const char *title)
{
    plot->top = ceil(MAX(plot->top, 1) / tick_for(plot->top)) * tick_for(plot->top);
    html_open_drawing(plot->out, title, TOP + HEIGHT + BOTTOM);
    add_axes(plot);
}

void plot_begin_line(const struct plot *plot, size_t number)
{
    buf_printf(plot->out, "<polyline class=\"r%zu\" points=\"", number);
}

void plot_point(const struct plot *plot, double time_s, double value)
{
    buf_printf(plot->out, "%.1f,%.1f ", LEFT + PLOT_WIDTH * MIN(1, time_s / plot->span_s),
               TOP + HEIGHT * (1 - value / plot->top));
}

void plot_end_line(const struct plot *plot)
{
    buf_puts(plot->out, "\"/>\n");
}

void plot_end(const struct plot *plot)
{
    buf_puts(plot->out, "</svg>\n");
}
