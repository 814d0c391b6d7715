#include "cmd/web/page.h"

#include "cmd/web/page_gpus.h"
#include "cmd/web/page_parts.h"
#include "cmd/web/page_use.h"
#include "cmd/web/snapshot.h"
#include "lib/base/dates.h"
#include "lib/format/gpus/gpu_table.h"
#include "lib/format/html.h"
#include "lib/format/jobs/queue_fields.h"
#include "lib/model/gpu_parts.h"

enum { REFRESH_S = 15 };

static const char style[] =
    "body{max-width:78em}h1{margin-bottom:.2em}h1 a,.node a{color:inherit;text-decoration:none}p{margin:.3em 0}"
    "td,th,td:first-child{text-align:left;padding:.2em 1.2em .2em 0;max-width:22em;overflow:hidden;"
    "text-overflow:ellipsis;white-space:nowrap;unicode-bidi:isolate}.wide{overflow-x:auto}.dim{opacity:.65}"
    ".nodes{display:flex;flex-wrap:wrap;gap:.3em 1em}.node{font-size:11px}.node svg{display:block;width:auto}"
    ".full{font-size:inherit;width:100%;margin-bottom:1em}.full svg{max-width:100%;margin:.4em 0}"
    ".node path{fill:none;stroke:currentColor;opacity:.55}.free rect{fill:none;stroke:#888}"
    ".out rect{fill:#d33;fill-opacity:.25;stroke:#d33;stroke-dasharray:2}.held text{fill:#fff}"
    ".divided>rect{fill-opacity:.08;stroke:#888}.part{stroke:Canvas;stroke-width:.3}"
    ".draining>rect{stroke:#d33;stroke-width:2}"
    ".plots{display:flex;flex-wrap:wrap;gap:0 1em}.plot{flex:1 1 28em}.plot svg{font-size:19px}"
    ".plot polyline{stroke-width:3}";

static void begin_page(struct buf *out, const char *title)
{
    html_begin(out, title, style);
    buf_printf(out, "<meta http-equiv=\"refresh\" content=\"%d\">\n<h1><a href=\"./\">", REFRESH_S);
    html_text(out, title);
    buf_puts(out, "</a></h1>\n");
}

void format_error_page(struct buf *out, const struct error *err)
{
    begin_page(out, "Berth");
    html_element(out, "p", err->text);
    buf_puts(out, "</html>\n");
}

static void add_summary(struct buf *out, const struct snapshot *snapshot)
{
    SCOPED(gpu_tallies, tallies);
    size_t nodes = snapshot->cluster->n_nodes;
    gpu_tallies_count(&tallies, snapshot->gpus);
    buf_printf(out, "<p id=\"summary\">%zu %snode%s. Jobs: %llu running, %llu waiting.", nodes,
               snapshot->cluster->emulated ? "emulated " : "", nodes == 1 ? "" : "s",
               (unsigned long long)snapshot->statistics->running, (unsigned long long)snapshot->statistics->pending);
    VEC_EACH (tally, &tallies) {
        buf_printf(out, "%s %u of %u ", tally == tallies.items ? " Free:" : ",", tally->free, tally->all);
        html_text(out, text_or(tally->type, "GPUs"));
    }
    buf_puts(out, tallies.count ? ". <span class=\"dim\">As of " : " <span class=\"dim\">As of ");
    format_date_iso(out, snapshot->jobs.view.now);
    buf_puts(out, ".</span></p>\n");
}

struct heading {
    const char *title, *field; /* the second is squeue's, or NULL for the count of GPUs */
};

static void add_row(struct buf *out, const struct job_row *row, const struct heading *headings, size_t count)
{
    buf_puts(out, "\n<tr>");
    for (const struct heading *heading = headings; heading < headings + count; heading++) {
        SCOPED(buf, value);
        if (heading->field)
            field_write(&value, field_named(&queue_fields, heading->field), row);
        else
            format_gpu_count(&value, totals_gpus(job_totals(row->job)));
        buf_puts(out, "<td>");
        if (heading->field && streq(heading->field, "UserName")) {
            buf_puts(out, "<span");
            page_add_colour(out, row->spec->user);
            buf_puts(out, ">&#9632;</span> ");
        }
        html_text(out, buf_text(&value));
    }
}

static bool is_on(const Job *job, const char *node)
{
    for (size_t i = 0; node && i < job->n_node_allocs; i++)
        if (streq(job->node_allocs[i]->node, node))
            return true;
    return !node;
}

static void add_jobs(struct buf *out, const struct snapshot *snapshot, bool waiting, const char *node)
{
    static const struct heading of_waiting[] = {{"Job", "JobArrayID"},
                                                {"Name", "Name"},
                                                {"User", "UserName"},
                                                {"Partition", "Partition"},
                                                {"GPUs"},
                                                {"Limit", "TimeLimit"},
                                                {"Reason", "Reason"},
                                                {"Should start", "StartTime"}};
    static const struct heading of_running[] = {
        {"Job", "JobArrayID"}, {"Name", "Name"},          {"User", "UserName"}, {"Partition", "Partition"}, {"GPUs"},
        {"State", "State"},    {"Time left", "TimeLeft"}, {"Nodes", "NodeList"}};
    SCOPED(job_rows, rows);
    const struct heading *headings = waiting ? of_waiting : of_running;
    VEC_EACH (row, waiting ? &snapshot->jobs.waiting : &snapshot->jobs.started)
        if (is_on(row->job, node))
            VEC_PUSH(&rows, *row);
    if (!waiting)
        rows_sort(rows.items, rows.count, sizeof(*rows.items), &queue_fields, "L", &(struct error){0});
    size_t all = waiting ? snapshot->jobs.waiting_rows : rows.count;
    buf_printf(out, "<h2>%s</h2><div class=\"wide\"><table id=\"%s\"><tr>", waiting ? "Waiting" : "Running",
               waiting ? "waiting" : "running");
    for (size_t i = 0; rows.count && i < COUNT(of_waiting); i++)
        html_element(out, "th", headings[i].title);
    for (size_t i = 0; i < MIN(rows.count, MAX_ROWS); i++)
        add_row(out, &rows.items[i], headings, COUNT(of_waiting));
    buf_puts(out, "</table></div>\n<p class=\"dim\">");
    if (all > MAX_ROWS)
        buf_printf(out, "And %zu more, which squeue lists. ", all - MAX_ROWS);
    if (rows.count)
        buf_puts(out, waiting ? "<code>berth why JOB</code> tells more." : "");
    else if (node || !(waiting ? snapshot->statistics->pending : snapshot->statistics->running))
        buf_puts(out, "None.");
    else
        buf_puts(out, "The site does not show them to everyone.");
    buf_puts(out, "</p>\n");
}

static bool has_node(const ClusterInfo *cluster, const char *name)
{
    for (size_t i = 0; i < cluster->n_nodes; i++)
        if (streq(cluster->nodes[i]->status->name, name))
            return true;
    return false;
}

bool format_page(struct buf *out, const struct snapshot *snapshot, const char *node)
{
    if (node && !has_node(snapshot->cluster, node))
        return false;
    begin_page(out, text_or(snapshot->jobs.view.cluster, "Berth"));
    add_summary(out, snapshot);
    page_add_gpus(out, snapshot, node);
    page_add_parts(out, snapshot->gpus, node);
    if (!node) {
        page_add_use(out, snapshot);
        add_jobs(out, snapshot, true, NULL);
    }
    add_jobs(out, snapshot, false, node);
    buf_puts(out, "</html>\n");
    return true;
}
