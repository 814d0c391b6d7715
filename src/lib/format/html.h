/* Pages with no script that load nothing, and their plots in SVG. */
#pragma once

#include "lib/base/buf.h"

#define HTML_POLICY "default-src 'none'; style-src 'unsafe-inline'"

/* All that comes before the body. `style` adds to the default rules. */
void html_begin(struct buf *out, const char *title, const char *style);
/* Safe between tags and in a quoted attribute. */
void html_text(struct buf *out, const char *text);
void html_element(struct buf *out, const char *tag, const char *text);

struct time_unit {
    const char *name;
    double seconds;
};

struct time_unit time_unit_for(double seconds);

enum { PLOT_WIDTH = 900 };

/* Values against time. */
struct plot {
    struct buf *out;
    double span_s, top;
    bool ends_now; /* else it begins with the first submission */
};

/* A heading, and the start of a drawing. */
void html_open_drawing(struct buf *out, const char *title, size_t height);
/* Raises `top` to a round number. */
void plot_begin(struct plot *plot, const char *title);
/* Its colour is that of the class "r" and its number. */
void plot_begin_line(const struct plot *plot, size_t number);
void plot_point(const struct plot *plot, double time_s, double value);
void plot_end_line(const struct plot *plot);
void plot_end(const struct plot *plot);
