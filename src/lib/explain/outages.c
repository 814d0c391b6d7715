#include "lib/explain/outages.h"

#include "lib/base/hostlist.h"

enum { MAX_OUTAGES_NAMED = 4 };

/* Nodes that are out for the same reason are named together. */
static void format_nodes_out(const struct study *study, struct buf *out)
{
    if (study->inquiry->hides_nodes) {
        buf_puts(out, "which those are is private");
        return;
    }
    SCOPED(arena, arena);
    const char **reasons = ARENA_NEW(&arena, const char *, study->cluster->nodes.count);
    for (uint32_t node = 0; node < study->cluster->nodes.count; node++) {
        SCOPED(buf, reason);
        if (study->eligible[node] && !study->usable[node])
            study->inquiry->describe_outage(study->inquiry->context, node, -1, &reason);
        reasons[node] = reason.size ? arena_strdup(&arena, reason.data) : NULL;
    }
    for (size_t first = 0, named = 0; first < study->cluster->nodes.count && named < MAX_OUTAGES_NAMED; first++) {
        SCOPED(words, names);
        const char *reason = reasons[first];
        for (size_t node = first; reason && node < study->cluster->nodes.count; node++) {
            if (reasons[node] && streq(reasons[node], reason)) {
                VEC_PUSH(&names, study->cluster->nodes.items[node].name);
                reasons[node] = NULL;
            }
        }
        if (!reason)
            continue;
        buf_puts(out, named++ ? "; " : "");
        hostlist_fold(out, names.items, names.count, FOLD_FOR_PEOPLE);
        buf_printf(out, " %s %s", names.count > 1 ? "are" : "is", reason);
    }
}

static void lift_nodes(struct study *study)
{
    SCOPED(buf, text);
    format_nodes_out(study, &text);
    explain_blocker(study->explanation, "nodes", NULL, "it cannot run on the nodes that are in service: %s",
                    buf_text(&text));
    for (uint32_t node = 0; node < study->cluster->nodes.count; node++)
        study->usable[node] |= study->eligible[node];
}

static void lift_gpus(struct study *study)
{
    SCOPED(buf, text);
    size_t count = 0, running;
    const struct alloc *const *allocs = sched_allocs(study->inquiry->sched, &running);
    for (uint32_t node = 0; node < study->cluster->nodes.count; node++) {
        uint64_t out = study->eligible[node] ? study->whole[node].gpus & ~study->serving[node].gpus : 0;
        EACH_BIT (gpu, out) {
            if (study->inquiry->hides_nodes || count++ >= MAX_OUTAGES_NAMED)
                continue;
            buf_printf(&text, "%sGPU %u of %s is ", text.size ? "; " : "", (uint32_t)gpu,
                       study->cluster->nodes.items[node].name);
            study->inquiry->describe_outage(study->inquiry->context, node, (int)gpu, &text);
        }
        study->serving[node].gpus |= out;
        study->free[node].gpus |= out;
    }
    for (size_t i = 0; i < running; i++)
        VEC_EACH (part, &allocs[i]->placement)
            study->free[part->node].gpus &= ~part->pool.gpus;
    if (count > MAX_OUTAGES_NAMED)
        buf_printf(&text, "; %zu more are out too", count - MAX_OUTAGES_NAMED);
    explain_blocker(study->explanation, "gpus", NULL, "it cannot run on the GPUs that are in service: %s",
                    text_or(buf_text(&text), "which those are is private"));
}

void study_outages(struct study *study)
{
    SCOPED(buf, text);
    if (study_fits(study, study->serving, study->usable)) {
        if (study_fits(study, study->free, study->usable) || !study_fits(study, study->free, NULL))
            return;
        format_nodes_out(study, &text);
        explain_detail(study->explanation, "there would be room on nodes that are out of service: %s", buf_text(&text));
        return;
    }
    if (!study_fits(study, study->whole, study->usable))
        lift_nodes(study);
    if (!study_fits(study, study->serving, study->usable))
        lift_gpus(study);
}
