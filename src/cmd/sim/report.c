#include "cmd/sim/report.h"

#include <inttypes.h>

#include "lib/base/units.h"

enum { MAX_USERS_SHOWN = 15, MAX_ROWS_NAMED = 10 };

static const char *show_percent(struct arena *arena, double part, double whole)
{
    return percent_of(part, whole) < 0 ? "-" : arena_printf(arena, "%.1f%%", percent_of(part, whole));
}

static const char *show_span(struct arena *arena, double seconds)
{
    SCOPED(buf, text);
    format_seconds(&text, (int64_t)(seconds + 0.5), SPAN_SHORT);
    return arena_strdup(arena, buf_text(&text));
}

static const char *show_count(struct arena *arena, uint64_t count)
{
    return arena_printf(arena, "%" PRIu64, count);
}

static void begin_grid(struct grid *grid, const char *title, const struct report *report)
{
    *grid = (struct grid){.title = title, .width = 1 + report->count};
    VEC_PUSH(&grid->cells, "");
    for (size_t i = 0; i < report->count; i++)
        VEC_PUSH(&grid->cells, report->summaries[i].run->title);
}

static void make_overview(struct grid *grid, const struct report *report, struct arena *arena)
{
    static const char *const names[] = {"Nodes",           "GPUs",         "Jobs run",    "From first to last",
                                        "GPU use",         "CPU use",      "Mean wait",   "Median wait",
                                        "95th percentile", "Longest wait", "Best-linked", "Preemptions"};
    begin_grid(grid, "Overall", report);
    for (size_t row = 0; row < COUNT(names); row++) {
        VEC_PUSH(&grid->cells, names[row]);
        for (size_t i = 0; i < report->count; i++) {
            const struct sim_run *run = report->summaries[i].run;
            const struct waits *all = &report->summaries[i].all;
            const char *values[COUNT(names)] = {show_count(arena, run->nodes),
                                                show_count(arena, run->gpus),
                                                show_count(arena, all->jobs),
                                                show_span(arena, run_capacity_s(run, 1)),
                                                show_percent(arena, run->total.gpu_s, run_capacity_s(run, run->gpus)),
                                                show_percent(arena, run->total.cpu_s, run_capacity_s(run, run->cpus)),
                                                show_span(arena, all->mean_s),
                                                show_span(arena, (double)all->median_s),
                                                show_span(arena, (double)all->p95_s),
                                                show_span(arena, (double)all->longest_s),
                                                show_percent(arena, (double)all->best_linked, (double)all->linkable),
                                                show_count(arena, run->preemptions)};
            VEC_PUSH(&grid->cells, values[row]);
        }
    }
}

static void make_idleness(struct grid *grid, const struct report *report, struct arena *arena)
{
    if (!report->summaries[0].run->gpus && !report->summaries[report->count - 1].run->gpus)
        return;
    begin_grid(grid, "Free GPUs, as a share of all GPU time", report);
    for (size_t cause = 0; cause < IDLENESSES; cause++) {
        VEC_PUSH(&grid->cells, idleness_wordings[cause].text);
        for (size_t i = 0; i < report->count; i++) {
            const struct sim_run *run = report->summaries[i].run;
            VEC_PUSH(&grid->cells, show_percent(arena, run->idle_gpu_s[cause], run_capacity_s(run, run->gpus)));
        }
    }
}

static const struct waits *find_group(const struct wait_groups *groups, const char *name)
{
    VEC_EACH (group, groups)
        if (streq(group->name, name))
            return group;
    return NULL;
}

static void add_group(struct grid *grid, const struct wait_groups *groups[2], size_t count, const char *name,
                      struct arena *arena)
{
    VEC_PUSH(&grid->cells, text_or(name, "(not given)"));
    for (size_t i = 0; i < count; i++) {
        const struct waits *waits = find_group(groups[i], name);
        VEC_PUSH(&grid->cells, show_count(arena, waits ? waits->jobs : 0));
        VEC_PUSH(&grid->cells, waits ? show_span(arena, waits->mean_s) : "-");
        VEC_PUSH(&grid->cells, waits ? show_span(arena, (double)waits->p95_s) : "-");
        VEC_PUSH(&grid->cells, waits ? show_percent(arena, (double)waits->best_linked, (double)waits->linkable) : "-");
    }
}

static void make_waits(struct grid *grid, const struct report *report, bool by_user, struct arena *arena)
{
    static const char *const titles[] = {"jobs", "mean wait", "95th", "best-linked"};
    const struct wait_groups *groups[2] = {0};
    size_t shown = 0;
    *grid = (struct grid){.title = by_user ? "By user" : "By size", .width = 1 + COUNT(titles) * report->count};
    VEC_PUSH(&grid->cells, "");
    for (size_t i = 0; i < report->count; i++) {
        groups[i] = by_user ? &report->summaries[i].by_user : &report->summaries[i].by_size;
        for (size_t j = 0; j < COUNT(titles); j++)
            VEC_PUSH(&grid->cells, i && !j ? "| changed: jobs" : titles[j]);
    }
    for (size_t i = 0; i < report->count; i++)
        VEC_EACH (group, groups[i])
            if ((!i || !find_group(groups[0], group->name)) && (shown++ < MAX_USERS_SHOWN || !by_user))
                add_group(grid, groups, report->count, group->name, arena);
    if (by_user && shown > MAX_USERS_SHOWN)
        grid->title = arena_printf(arena, "By user: the busiest %d of %zu; --json has all", MAX_USERS_SHOWN, shown);
}

void report_make_grids(const struct report *report, struct arena *arena, struct grid grids[GRIDS])
{
    make_overview(&grids[0], report, arena);
    make_idleness(&grids[1], report, arena);
    make_waits(&grids[2], report, false, arena);
    make_waits(&grids[3], report, true, arena);
}

static void note_omissions(const struct omissions *omissions, const char *where, struct arena *arena,
                           struct words *notes)
{
    VEC_EACH (omission, &omissions->list) {
        SCOPED(buf, text);
        const struct numbers *rows = &omission->rows;
        buf_printf(&text, "Left out%s: %zu row%s, since %s. Row%s ", where, rows->count, rows->count > 1 ? "s" : "",
                   omission->cause, rows->count > 1 ? "s" : "");
        for (size_t i = 0; i < MIN(rows->count, MAX_ROWS_NAMED); i++)
            buf_printf(&text, "%s%u", i ? ", " : "", rows->items[i]);
        buf_printf(&text, "%s; %son line %u%s%s", rows->count > MAX_ROWS_NAMED ? " and more, which --json lists" : "",
                   rows->count > 1 ? "the first is " : "", omission->first_line, *omission->example ? ": " : ".",
                   omission->example);
        VEC_PUSH(notes, arena_strdup(arena, text.data));
    }
}

void report_list_notes(const struct report *report, struct arena *arena, struct words *notes)
{
    const struct trace *trace = report->trace;
    size_t strays = report->summaries[0].run->strays;
    VEC_PUSH(notes, arena_printf(arena, "Read %u job%s from %s (%s).", trace->rows, trace->rows == 1 ? "" : "s",
                                 report->path, trace->format));
    SCOPED(buf, unread);
    text_join(&unread, trace->unread.items, trace->unread.count, ", ");
    if (unread.size)
        VEC_PUSH(notes, arena_printf(arena, "Columns not read: %s.", unread.data));
    for (size_t i = 0; i < ASSUMPTIONS; i++)
        if (trace->assumed[i])
            VEC_PUSH(notes,
                     arena_printf(arena, "Assumed for %zu: %s.", trace->assumed[i], assumption_wordings[i].text));
    if (strays)
        VEC_PUSH(notes,
                 arena_printf(arena, "Assumed for %zu: a partition that the config lacks is the default one.", strays));
    note_omissions(&trace->omitted, "", arena, notes);
    for (size_t i = 0; i < report->count; i++) {
        const char *which = i ? " when changed" : " as it is";
        note_omissions(&report->summaries[i].run->omitted, report->count > 1 ? which : "", arena, notes);
    }
}
