#include "cmd/web/page_use.h"

#include "cmd/web/snapshot.h"
#include "lib/format/html.h"
#include "lib/model/tres.h"

enum series { HELD, BUSY, WANTED, SERIES };

/* Each value is the mean over a period. */
struct use {
    double values[SERIES][PERIODS];
    double period_s;
    bool is_measured;
};

static void read_use(const struct snapshot *snapshot, bool of_gpus, struct use *use)
{
    const char *what = of_gpus ? "gres/gpu" : "cpu";
    for (size_t i = 0; i < snapshot->usage->n_rows; i++) {
        const UsageRow *row = snapshot->usage->rows[i];
        int64_t period =
            row->n_keys ? (strtoll(row->keys[0], NULL, 10) - snapshot->usage_since) / snapshot->period_s : -1;
        if (period < 0 || period >= PERIODS)
            continue;
        use->values[HELD][period] +=
            (of_gpus ? row->gpu_held_s : spent_get(row->held, row->n_held, what)) / use->period_s;
        use->values[BUSY][period] += row->gpu_busy_s / use->period_s;
        use->values[WANTED][period] += spent_get(row->wanted, row->n_wanted, what) / use->period_s;
        if (row->gpu_timed_s > 0)
            use->is_measured = true;
    }
}

static void add_plot(struct buf *out, const struct use *use, enum series first, enum series last, double top,
                     const char *title)
{
    struct plot plot = {.out = out, .span_s = PERIODS * use->period_s, .top = top, .ends_now = true};
    for (size_t i = 0; i < PERIODS; i++)
        plot.top = MAX(plot.top, use->values[first][i]);
    buf_puts(out, "<div class=\"plot\">");
    plot_begin(&plot, title);
    for (enum series series = first; series <= last; series++) {
        plot_begin_line(&plot, series - first);
        for (size_t i = 0; i < PERIODS; i++) {
            plot_point(&plot, (double)i * use->period_s, use->values[series][i]);
            plot_point(&plot, (double)(i + 1) * use->period_s, use->values[series][i]);
        }
        plot_end_line(&plot);
    }
    plot_end(&plot);
    if (first != last)
        buf_puts(out,
                 "<p><b class=\"r0\">&#9632;</b> held <b class=\"r1\">&#9632;</b> busy, for jobs that have ended</p>");
    buf_puts(out, "</div>\n");
}

void page_add_use(struct buf *out, const struct snapshot *snapshot)
{
    struct use use = {.period_s = (double)snapshot->period_s};
    double gpus = (double)snapshot->gpus->n_gpus;
    double cpus = 0;
    for (size_t i = 0; i < snapshot->cluster->n_nodes; i++)
        cpus += snapshot->cluster->nodes[i]->usable_cpus;
    read_use(snapshot, gpus > 0, &use);
    buf_puts(out, "<div class=\"plots\">");
    add_plot(out, &use, HELD, use.is_measured ? BUSY : HELD, gpus > 0 ? gpus : cpus,
             gpus > 0 ? "GPUs in use" : "CPUs in use");
    add_plot(out, &use, WANTED, WANTED, 1, gpus > 0 ? "GPUs waited for" : "CPUs waited for");
    buf_puts(out, "</div>\n");
}
