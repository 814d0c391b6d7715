#include "cmd/sim/json.h"

#include <math.h>

#include "lib/format/json.h"

static json_t *rounded(double value)
{
    return value < 0 ? json_null() : json_real(round(value * 1000) / 1000);
}

static json_t *list_omissions(const struct omissions *omissions)
{
    json_t *list = json_array();
    VEC_EACH (omission, &omissions->list) {
        json_t *rows = json_array();
        VEC_EACH (row, &omission->rows)
            json_array_append_new(rows, json_integer(*row));
        json_array_append_new(list, json_pack("{sososIso}", "cause", json_text(omission->cause), "example",
                                              json_text_or_null(omission->example), "first_line",
                                              (json_int_t)omission->first_line, "rows", rows));
    }
    return list;
}

static json_t *describe_waits(const struct waits *waits)
{
    return json_pack("{sosIsosIsIsIsIso}", "name", json_text(waits->name), "jobs", (json_int_t)waits->jobs,
                     "mean_wait_s", rounded(waits->mean_s), "median_wait_s", (json_int_t)waits->median_s, "p95_wait_s",
                     (json_int_t)waits->p95_s, "longest_wait_s", (json_int_t)waits->longest_s, "linkable_jobs",
                     (json_int_t)waits->linkable, "best_linked_percent",
                     rounded(percent_of((double)waits->best_linked, (double)waits->linkable)));
}

static json_t *list_groups(const struct wait_groups *groups)
{
    json_t *list = json_array();
    VEC_EACH (group, groups)
        json_array_append_new(list, describe_waits(group));
    return list;
}

static json_t *describe_run(const struct summary *summary)
{
    const struct sim_run *run = summary->run;
    json_t *idle = json_object();
    for (size_t i = 0; i < IDLENESSES; i++)
        json_object_set_new(idle, idleness_wordings[i].name, rounded(run->idle_gpu_s[i] / 3600));
    return json_pack("{sosIsIsIsIsIsososIsIsososososo}", "config", json_text(run->title), "nodes",
                     (json_int_t)run->nodes, "gpus", (json_int_t)run->gpus, "cpus", (json_int_t)run->cpus, "first_s",
                     (json_int_t)run->first_s, "last_s", (json_int_t)run->last_s, "gpu_use_percent",
                     rounded(percent_of(run->total.gpu_s, run_capacity_s(run, run->gpus))), "cpu_use_percent",
                     rounded(percent_of(run->total.cpu_s, run_capacity_s(run, run->cpus))), "preemptions",
                     (json_int_t)run->preemptions, "moved_to_default_partition", (json_int_t)run->strays,
                     "free_gpu_hours", idle, "overall", describe_waits(&summary->all), "by_size",
                     list_groups(&summary->by_size), "by_user", list_groups(&summary->by_user), "left_out",
                     list_omissions(&run->omitted));
}

json_t *report_to_json(const struct report *report)
{
    const struct trace *trace = report->trace;
    json_t *assumed = json_array(), *runs = json_array(), *unread = json_array();
    VEC_EACH (column, &trace->unread)
        json_array_append_new(unread, json_text(*column));
    for (size_t i = 0; i < ASSUMPTIONS; i++)
        if (trace->assumed[i])
            json_array_append_new(assumed,
                                  json_pack("{sssssI}", "name", assumption_wordings[i].name, "text",
                                            assumption_wordings[i].text, "rows", (json_int_t)trace->assumed[i]));
    for (size_t i = 0; i < report->count; i++)
        json_array_append_new(runs, describe_run(&report->summaries[i]));
    return json_pack("{s{sosssIsososo}so}", "trace", "file", json_text(report->path), "format", trace->format, "jobs",
                     (json_int_t)trace->rows, "assumed", assumed, "unread_columns", unread, "left_out",
                     list_omissions(&trace->omitted), "runs", runs);
}
