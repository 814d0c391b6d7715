#include "lib/format/jobs/job_resources.h"

#include <inttypes.h>

#include "lib/base/ranges.h"
#include "lib/format/jobs/job_values.h"
#include "lib/launch/option_variables.h"
#include "lib/model/gpu_parts.h"
#include "lib/model/gres.h"
#include "lib/model/tres.h"

static void write_entries(struct buf *out, size_t start, const char *text, const char *implied)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    text_split(&arena, strcaseeq(text, "none") ? "" : text, ",", &entries);
    VEC_EACH (entry, &entries) {
        buf_printf(out, "%sgres/%s", out->size > start ? "," : "", implied);
        buf_puts_printable(out, text_or(text_after(*entry, "gres/"), *entry));
    }
}

void format_gpu_memory_entry(struct buf *out, const JobSpec *spec)
{
    if (!spec_asks_only_gpu_memory(spec))
        return;
    buf_puts(out, "gres/gpumem:");
    format_megabytes(out, spec->gpu_mem_mb);
}

WRITER(write_tres_per_node)
{
    size_t start = out->size;
    format_gpu_memory_entry(out, ROW->spec);
    write_entries(out, start, ROW->spec->gres, "");
    write_entries(out, start, ROW->spec->gpus_per_node, "gpu:");
}

WRITER(write_tres_per_job)
{
    write_entries(out, out->size, ROW->spec->gpus, "gpu:");
}

WRITER(write_tres_per_socket)
{
    write_entries(out, out->size, ROW->spec->gpus_per_socket, "gpu:");
}

WRITER(write_tres_per_task)
{
    SCOPED(buf, text);
    JobSpec granted = *ROW->spec;
    granted.cpus_per_task = granted.cpus_per_task ? job_cpus_per_task(ROW->job, ROW->spec) : 0;
    format_tres_per_task(&text, &granted);
    buf_puts_printable(out, buf_text(&text));
}

WRITER(write_tres_bind)
{
    SCOPED(buf, text);
    format_tres_bind(&text, ROW->spec);
    buf_puts_printable(out, buf_text(&text));
}

WRITER(write_cpus_per_task)
{
    buf_number(out, job_cpus_per_task(ROW->job, ROW->spec));
}

/* With no greatest count given, each task could have a node. */
WRITER(write_max_nodes)
{
    struct totals totals = job_totals(ROW->job);
    if (ROW->job->n_node_allocs)
        buf_number(out, totals.nodes);
    else
        buf_number(out, ROW->spec->max_nodes ? ROW->spec->max_nodes : MAX(totals.nodes, ROW->spec->ntasks));
}

WRITER(write_cpus_per_tres)
{
    if (ROW->spec->cpus_per_gpu)
        buf_printf(out, "gres/gpu:%u", ROW->spec->cpus_per_gpu);
}

WRITER(write_mem_per_tres)
{
    if (ROW->job->mem_basis == MEMORY_BASIS__PER_GPU)
        buf_printf(out, "gres/gpu:%" PRIu64, ROW->job->mem_mb);
}

static void count_in(struct gres_list *list, const char *name, const char *type, uint64_t count)
{
    VEC_EACH (entry, list) {
        if (streq(entry->name, name) && streq(entry->type, type)) {
            entry->count += count;
            return;
        }
    }
    VEC_PUSH(list, (struct gres){.name = name, .type = type, .count = count});
}

/* Entries named "gpu" count billionths. */
static void count_allocated(NodeAlloc *const *node_allocs, size_t count, struct gres_list *list)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < node_allocs[i]->n_gpus; j++) {
            const Gpu *gpu = node_allocs[i]->gpus[j];
            if (sharing_named(node_allocs[i]->sharing))
                count_in(list, node_allocs[i]->sharing, "", MAX(gpu->slices, 1));
            else
                count_in(list, "gpu", gpu->type, gpu_billionths(node_allocs[i], gpu));
        }
        for (size_t j = 0; j < node_allocs[i]->n_counted; j++)
            count_in(list, node_allocs[i]->counted[j]->name, "", node_allocs[i]->counted[j]->count);
    }
}

static void format_entry(struct buf *out, const struct gres *entry)
{
    buf_printf(out, "%s:%s%s", entry->name, entry->type, *entry->type ? ":" : "");
    if (streq(entry->name, "gpu"))
        format_gpu_count(out, (double)entry->count / WHOLE_GPU);
    else
        buf_number(out, entry->count);
}

static void format_slices(struct buf *out, const NodeAlloc *node_alloc)
{
    uint32_t used[NODE_MAX_GPUS] = {0};
    for (size_t i = 0; i < node_alloc->n_gpus; i++)
        used[node_alloc->gpus[i]->index % NODE_MAX_GPUS] = node_alloc->gpus[i]->slices;
    gres_format_slices(out, node_alloc->sharing, used, node_alloc->all_slices,
                       MIN(node_alloc->n_all_slices, NODE_MAX_GPUS));
}

void format_node_alloc_gres(struct buf *out, NodeAlloc *const *node_allocs, size_t count, bool indexes)
{
    SCOPED(gres_list, list);
    count_allocated(node_allocs, count, &list);
    VEC_EACH (entry, &list) {
        SCOPED(numbers, used);
        buf_puts(out, entry == list.items ? "" : ",");
        if (indexes && streq(entry->name, node_allocs[0]->sharing))
            format_slices(out, node_allocs[0]);
        else
            format_entry(out, entry);
        if (!indexes || !streq(entry->name, "gpu"))
            continue;
        for (size_t i = 0; i < node_allocs[0]->n_gpus; i++)
            if (streq(node_allocs[0]->gpus[i]->type, entry->type))
                VEC_PUSH(&used, node_allocs[0]->gpus[i]->index);
        buf_puts(out, "(IDX:");
        ranges_format(out, used.items, used.count);
        buf_puts(out, ")");
    }
}

static void list_asked(const JobSpec *spec, struct arena *arena, struct gres_list *list)
{
    struct gres part = {.name = "gpu"};
    struct error unused;
    uint32_t billionths;
    if (gpu_fraction_is_named(spec->gpus) && gpu_fraction_parse(arena, spec->gpus, &part.type, &billionths, &unused))
        VEC_PUSH(list, part);
    gres_parse(arena, spec->gres, NULL, list);
    gres_parse(
        arena,
        arena_printf(arena, "%s,%s,%s,%s", spec->gpus, spec->gpus_per_node, spec->gpus_per_task, spec->gpus_per_socket),
        "gpu", list);
}

/* The GPUs by type, in billionths. Of a request or a step, only if they are all of one. */
static void count_types(const struct job_row *row, bool asked, double total, struct arena *arena,
                        struct gres_list *types)
{
    SCOPED(gres_list, all);
    if (asked)
        list_asked(row->spec, arena, &all);
    else
        count_allocated(row->job->node_allocs, row->job->n_node_allocs, &all);
    VEC_EACH (entry, &all)
        if (strcaseeq(entry->name, "gpu") && *entry->type)
            count_in(types, "gpu", entry->type, entry->count);
    if ((asked || row->step) && types->count == 1)
        types->items[0].count = (uint64_t)(total * WHOLE_GPU + 0.5);
    else if (asked || row->step)
        types->count = 0;
}

static void write_slices(struct buf *out, const Job *job)
{
    SCOPED(gres_list, all);
    count_allocated(job->node_allocs, job->n_node_allocs, &all);
    VEC_EACH (entry, &all)
        if (sharing_named(entry->name))
            buf_printf(out, ",gres/%s=%" PRIu64, entry->name, entry->count);
}

static void write_gpu_count(struct buf *out, const char *type, double count)
{
    buf_puts(out, *type ? ",gres/gpu:" : ",gres/gpu");
    buf_puts_printable(out, type);
    buf_puts(out, "=");
    format_gpu_count(out, count);
}

static void write_gpus(struct buf *out, const struct job_row *row, bool asked, double total, bool types_first)
{
    SCOPED(arena, arena);
    SCOPED(gres_list, types);
    if (!asked && total <= 0)
        write_slices(out, row->job);
    if (total <= 0)
        return;
    count_types(row, asked, total, &arena, &types);
    if (!types_first)
        write_gpu_count(out, "", total);
    VEC_EACH (type, &types)
        write_gpu_count(out, type->type, (double)type->count / WHOLE_GPU);
    if (types_first)
        write_gpu_count(out, "", total);
}

static void write_licenses(struct buf *out, const JobSpec *spec)
{
    SCOPED(tres_list, list);
    tres_add_licenses(&list, spec->licenses);
    buf_puts(out, list.count ? "," : "");
    tres_format(out, &list);
}

uint64_t row_billing(const struct job_row *row, bool asked)
{
    const Job *job = row->job;
    if (row->step)
        return asked ? job_asked(job).cpus : row_totals(row).cpus;
    return (uint64_t)(asked || !job->n_node_allocs ? job->asked_billing : job->billing);
}

void row_write_tres(struct buf *out, const struct job_row *row, bool asked, bool alphabetical)
{
    struct totals totals = asked ? job_asked(row->job) : row_totals(row);
    uint64_t billing = row_billing(row, asked);
    if (alphabetical && !row->step)
        buf_printf(out, "billing=%" PRIu64 ",", billing);
    buf_printf(out, "cpu=%u", totals.cpus);
    if (alphabetical)
        write_gpus(out, row, asked, totals_gpus(totals), true);
    if (alphabetical && !row->step)
        write_licenses(out, row->spec);
    buf_puts(out, ",mem=");
    row_write_size(out, row, totals.mem_mb);
    buf_printf(out, ",node=%u", totals.nodes);
    if (!alphabetical) {
        buf_printf(out, ",billing=%" PRIu64, billing);
        write_gpus(out, row, asked, totals_gpus(totals), false);
        write_licenses(out, row->spec);
    }
}

WRITER(write_asked_tres)
{
    row_write_tres(out, ROW, true, false);
}

WRITER(write_given_tres)
{
    if (ROW->job->n_node_allocs)
        row_write_tres(out, ROW, false, false);
}
