#include "lib/model/tres.h"

#include <ctype.h>
#include <stdio.h>

#include "lib/model/gpu_parts.h"
#include "lib/model/gres.h"

#define LARGEST_COUNT 1e15

void tres_list_done(struct tres_list *list)
{
    VEC_FREE(list);
}

static struct tres *find(const struct tres_list *list, const char *name)
{
    VEC_EACH (tres, list)
        if (strcaseeq(tres->name, name))
            return tres;
    return NULL;
}

bool tres_counts_gpus(const char *name)
{
    return streq(name, "gres/gpu") || text_after(name, "gres/gpu:");
}

double tres_get(const struct tres_list *list, const char *name)
{
    const struct tres *tres = find(list, name);
    return tres ? tres->count : 0;
}

static struct tres *entry_for(struct tres_list *list, const char *name)
{
    struct tres *found = find(list, name);
    struct tres fresh = {0};
    if (found)
        return found;
    for (size_t i = 0; name[i] && i + 1 < sizeof(fresh.name); i++)
        fresh.name[i] = (char)tolower((unsigned char)name[i]);
    VEC_PUSH(list, fresh);
    return &list->items[list->count - 1];
}

void tres_add(struct tres_list *list, const char *name, double count)
{
    if (count != 0)
        entry_for(list, name)->count += count;
}

void tres_offer(struct tres_list *list, const char *name, double count)
{
    if (!find(list, name))
        entry_for(list, name)->count = count;
}

void tres_add_named(struct tres_list *list, const char *kind, const char *name, const char *type, double count)
{
    const char *pieces[] = {kind, "/", name, ":", type};
    char full[TRES_NAME_SIZE];
    size_t size = 0;
    for (size_t i = 0; count != 0 && i < (*type ? COUNT(pieces) : 3); i++) { /* snprintf is many times slower */
        size_t more = MIN(strlen(pieces[i]), sizeof(full) - 1 - size);
        memcpy(full + size, pieces[i], more);
        full[size += more] = '\0';
        if (i == 2 || i == 4)
            tres_add(list, full, count);
    }
}

void tres_add_node(struct tres_list *list, const struct cluster *cluster, const struct node *node)
{
    tres_add(list, "cpu", node->cpus);
    tres_add(list, "mem", (double)node->mem_mb);
    tres_add(list, "node", 1);
    for (const struct gpu *gpu = node->gpus; gpu && gpu < node->gpus + node->gpu_count; gpu++) {
        tres_add_named(list, "gres", "gpu", cluster->gpu_types.items[gpu->type], 1);
        if (node->sharing)
            tres_add_named(list, "gres", sharing_name(node->sharing), "", gpu->units);
    }
    VEC_EACH (kind, &cluster->counted_kinds)
        tres_add_named(list, "gres", kind->name, kind->type,
                       (double)node->counted[kind - cluster->counted_kinds.items]);
}

void tres_add_node_alloc(struct tres_list *list, const NodeAlloc *node_alloc)
{
    tres_add(list, "cpu", (double)node_alloc->n_cpus + node_alloc->system_cpus);
    tres_add(list, "mem", (double)node_alloc->mem_mb);
    tres_add(list, "node", 1);
    enum sharing sharing = node_alloc_sharing(node_alloc);
    for (size_t i = 0; i < node_alloc->n_gpus; i++) {
        const Gpu *gpu = node_alloc->gpus[i];
        if (sharing && sharing != SHARING_PART)
            tres_add_named(list, "gres", node_alloc->sharing, "", gpu->slices);
        else if (!gpu->unconsumed)
            tres_add_named(list, "gres", "gpu", gpu->type, (double)gpu_billionths(node_alloc, gpu) / WHOLE_GPU);
    }
    for (size_t i = 0; i < node_alloc->n_counted; i++) {
        SCOPED(arena, arena);
        const char *name = node_alloc->counted[i]->name;
        const char *colon = strchrnul(name, ':');
        tres_add_named(list, "gres", arena_copy(&arena, name, (size_t)(colon - name)), colon + (*colon != '\0'),
                       (double)node_alloc->counted[i]->count);
    }
}

void tres_add_licenses(struct tres_list *list, const char *licenses)
{
    SCOPED(arena, arena);
    SCOPED(gres_list, entries);
    if (*licenses)
        gres_parse(&arena, licenses, NULL, &entries);
    VEC_EACH (entry, &entries)
        tres_add_named(list, "license", entry->name, "", (double)entry->count);
}

void tres_of_job(struct tres_list *list, const Job *job, const JobSpec *spec)
{
    for (size_t i = 0; i < job->n_node_allocs; i++)
        tres_add_node_alloc(list, job->node_allocs[i]);
    tres_add_licenses(list, spec->licenses);
    tres_add(list, "billing", job->billing);
}

static bool is_name(const char *name)
{
    const char *rest = text_or(text_after(name, "gres/"), text_or(text_after(name, "license/"), ""));
    rest = text_or(rest, text_or(text_after(name, "fs/"), text_or(text_after(name, "bb/"), "")));
    return strlen(name) < TRES_NAME_SIZE &&
           (*rest || list_has_ignoring_case("cpu,mem,node,billing,energy,vmem,pages", name));
}

/* A weight such as "mem=0.25G" is for each gigabyte, so a unit divides a weight and multiplies a count. */

static bool read_count(const char *name, const char *text, enum tres_grammar grammar, double *count)
{
    static const char units[] = "KMGTP";
    char *end;
    *count = strtod(text, &end);
    if (end == text)
        return false;

    double scale = 1;
    if (*end) {
        const char *unit = strchr(units, toupper((unsigned char)*end));
        if (!unit || (end[1] && !strcaseeq(end + 1, "B")))
            return false;
        if (strcaseeq(name, "mem"))
            scale /= 1 << 20; /* it is kept in megabytes */
        for (const char *step = units; step <= unit; step++)
            scale *= 1 << 10;
    }
    *count = grammar == TRES_WEIGHTS ? *count / scale : *count * scale;
    bool is_in_range = *count > -LARGEST_COUNT && *count < LARGEST_COUNT; /* which NaN is not */
    if (!is_in_range)
        return false;
    if (grammar == TRES_WEIGHTS || *count == -1)
        return true;
    return *count >= 0 && (*end || *count == (double)(uint64_t)*count);
}

bool tres_parse(const char *text, enum tres_grammar grammar, struct tres_list *list, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    text_split(&arena, text, ", \"'", &entries);
    VEC_EACH (entry, &entries) {
        const char *equals = strchrnul(*entry, '=');
        const char *name = arena_copy(&arena, *entry, (size_t)(equals - *entry));
        double count;
        if (strcaseeq(name, "memory"))
            name = "mem";
        if (!is_name(name)) {
            error_set(err, "no TRES known by type %s", name);
            error_hint(err, "write cpu, mem, node, billing, gres/NAME, gres/NAME:TYPE or license/NAME");
            return false;
        }
        if (!*equals || !read_count(name, equals + 1, grammar, &count)) {
            error_set(err, "\"%s\" has no valid %s", *entry, grammar == TRES_WEIGHTS ? "weight" : "count");
            error_hint(err, "write NAME=NUMBER, such as cpu=8,mem=32G,gres/gpu=2");
            return false;
        }
        entry_for(list, name)->count = count;
    }
    return true;
}

void tres_format_count(struct buf *out, const char *name, double count)
{
    if (streq(name, "mem") && count >= 1)
        format_megabytes(out, (uint64_t)count);
    else if (tres_counts_gpus(name))
        format_gpu_count(out, count);
    else
        buf_number(out, (uint64_t)MAX(count, 0));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct tres *)a)->name, ((const struct tres *)b)->name);
}

void tres_format(struct buf *out, struct tres_list *list)
{
    VEC_SORT(list, by_name);
    VEC_EACH (tres, list) {
        buf_puts(out, tres == list->items ? "" : ",");
        buf_puts_printable(out, tres->name);
        buf_puts(out, "=");
        tres_format_count(out, tres->name, tres->count);
    }
}

void tres_format_tracked(struct buf *out, const struct tres_list *list, const char *tracked)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, tracked, ",", &names);
    VEC_EACH (name, &names) {
        const struct tres *tres = find(list, *name);
        if (tres && text_after(tres->name, "gres/") && !streq(tres->name, "gres/gpu")) {
            buf_printf(out, ",%s=", tres->name);
            tres_format_count(out, tres->name, tres->count);
        }
    }
}

double tres_bill(const struct tres_list *list, const struct cluster *cluster, const struct partition *partition)
{
    uint32_t flags = cluster->settings.priority.flags;
    bool adds_gres = (flags & PRIORITY_MAX_TRES_GRES);
    bool takes_most = adds_gres || (flags & PRIORITY_MAX_TRES);
    double sum = 0, most = 0;
    if (!partition || !partition->billing.count)
        return tres_get(list, "cpu");
    for (const struct tres *weight = partition->billing.items;
         weight < partition->billing.items + partition->billing.count; weight++) {
        double term = weight->count * tres_get(list, weight->name);
        if (!takes_most || text_after(weight->name, "license/") || (adds_gres && text_after(weight->name, "gres/")))
            sum += term;
        else
            most = MAX(most, term);
    }
    return MAX(0, sum + most);
}

static Spent *find_spent(Spent *const *list, size_t count, const char *what)
{
    for (size_t i = 0; i < count; i++)
        if (strcaseeq(list[i]->what, what))
            return list[i];
    return NULL;
}

double spent_get(Spent *const *list, size_t count, const char *what)
{
    const Spent *spent = find_spent(list, count, what);
    return spent ? spent->seconds : 0;
}

void spent_add(struct arena *arena, Spent ***list, size_t *count, const char *what, double seconds)
{
    Spent *spent = find_spent(*list, *count, what);
    if (!spent) {
        Spent **grown = ARENA_NEW(arena, Spent *, *count + 1);
        for (size_t i = 0; i < *count; i++)
            grown[i] = (*list)[i];
        spent = grown[(*count)++] = ARENA_NEW(arena, Spent, 1);
        spent__init(spent);
        spent->what = arena_strdup(arena, what);
        *list = grown;
    }
    spent->seconds += seconds;
}
