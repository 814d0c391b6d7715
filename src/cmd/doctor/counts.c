/* Whether slurm.conf, gres.conf and the hardware agree on how many GPUs a node has. */
#include <inttypes.h>

#include "cmd/doctor/doctor.h"
#include "lib/base/hostlist.h"
#include "lib/conf/gres/gres_lines.h"
#include "lib/model/gpu_names.h"

struct tally {
    uint64_t declared, listed, seen;
    bool knows_hardware, is_named; /* by a line of gres.conf */
};

static void add_gpus(struct gres_list *list, const char *type, uint64_t count)
{
    VEC_EACH (gres, list) {
        if (strcaseeq(gres->type, type)) {
            gres->count += count;
            return;
        }
    }
    VEC_PUSH(list, (struct gres){.name = "gpu", .type = type, .count = count});
}

/* Its own GPUs, by the given type. The last kind makes up any `total`. */
static const char *right_gres(struct exam *exam, const struct node *node, gpu_value *type, uint64_t total)
{
    struct arena *arena = &exam->findings.arena;
    SCOPED(gres_list, gpus);
    SCOPED(words, entries);
    SCOPED(buf, text);
    uint64_t count = 0;
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++) {
        bool counts = !total || (!node->gpus[gpu].missing && count < total);
        add_gpus(&gpus, type(exam, node, gpu), counts);
        count += counts;
    }
    if (total > count)
        add_gpus(&gpus, gpus.count ? gpus.items[gpus.count - 1].type : "", total - count);
    VEC_EACH (gres, &gpus)
        if (gres->count)
            buf_printf(&text, "%sgpu:%s%s%" PRIu64, text.size ? "," : "", gres->type, *gres->type ? ":" : "",
                       gres->count);
    text_split(arena, node->gres_as_written, ",", &entries);
    VEC_EACH (entry, &entries)
        if (!gres_count_gpus(*entry, NULL))
            buf_printf(&text, "%s%s", text.size ? "," : "", *entry);
    return arena_strdup(arena, buf_text(&text));
}

/* The line is left alone if its nodes differ. */
void fix_node_gres(struct exam *exam, struct finding *finding, const struct node *node, gpu_value *type, uint64_t total)
{
    const char *gres = finding ? right_gres(exam, node, type, total) : NULL;
    const Hardware *hardware = machines_find(exam, exam->cluster, node);
    VEC_EACH (other, &exam->cluster->nodes)
        if (gres && on_same_line(other->at, node->at) &&
            (!other->topology || other->gpu_count != node->gpu_count ||
             machines_find(exam, exam->cluster, other) != hardware))
            gres = NULL;
    if (gres && !strcaseeq(gres, node->gres_as_written))
        fix_set(exam, finding, node->at, arena_printf(&exam->findings.arena, "Gres=%s", gres));
}

static const char *type_declared(struct exam *exam, const struct node *node, uint32_t gpu)
{
    return exam->cluster->gpu_types.items[node->gpus[gpu].type];
}

/* A file shows whole cards, so it says nothing of how many slices there are. */
static struct tally count(struct exam *exam, const struct node *node)
{
    const Hardware *hardware = machines_find(exam, exam->cluster, node);
    struct tally tally = {
        .declared = node_gpus_declared(node),
        .listed = 0,
        .seen = hardware ? hardware->n_gpus : 0,
        .knows_hardware = hardware && !hardware->gpus_unknown && !hardware->partial,
    };
    for (size_t i = 0; i < node->gres_line_count; i++) {
        const struct gres_line *line = node->gres_lines[i];
        if (!strcaseeq(line->name, "gpu"))
            continue;
        tally.listed += line->joint_files ? 1 : line->files ? line->file_count : *line->count ? line->amount : 0;
        tally.is_named |= origin_find(line->origins, "NodeName") != NULL;
    }
    VEC_EACH (problem, &exam->problems.list) /* inside a job, a tool shows only the job's GPUs */
        if (hardware && streq(problem->id, "hardware-doubtful") && streq(problem->at.file, hardware->source))
            tally.knows_hardware &= tally.seen >= tally.declared;
    for (uint32_t gpu = 0; hardware && !hardware->detected && gpu < node->gpu_count; gpu++)
        tally.knows_hardware &= !*gpu_profile(type_declared(exam, node, gpu));
    if (hardware && hardware->detected && !tally.seen && !*node->detect) /* perhaps of a kind that is not detected */
        tally.knows_hardware &= !tally.listed;
    return tally;
}

static void add_unlisted(struct exam *exam, struct finding *finding, const struct node *node, uint64_t total)
{
    SCOPED(words, files);
    SCOPED(buf, line);
    const char *type = node->gpu_count ? type_declared(exam, node, node->gpu_count - 1) : "";
    for (uint32_t number = 0; number < total; number++)
        if (!node_gpu_bit(node, &(Gpu){.visible = number, .uuid = ""}))
            VEC_PUSH(&files, arena_printf(&exam->findings.arena, "/dev/nvidia%u", number));
    buf_printf(&line, "NodeName=%s Name=gpu%s%s File=", origin_find(node->origins, "NodeName")->text,
               *type ? " Type=" : "", type);
    hostlist_fold(&line, files.items, files.count, FOLD_FOR_PROGRAMS);
    buf_puts(&line, "\n");
    if (files.count && node->gpu_count && text_after(text_base_name(node->gpus->file), "nvidia"))
        fix_append(exam, finding, "gres.conf", line.data);
}

static void drop_unoffered(struct exam *exam, struct finding *finding, const struct node *node)
{
    for (size_t i = 0; i < node->gres_line_count; i++) {
        const struct gres_line *line = node->gres_lines[i];
        size_t offered = 0;
        for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
            offered += node->gpus[gpu].origins == line->origins;
        if (strcaseeq(line->name, "gpu") && offered < MAX(line->joint_files ? 1 : line->file_count, 1))
            fix_gpu_line(exam, finding, node, line->origins, NULL, NULL);
    }
}

static void check_files(struct exam *exam, const struct node *node)
{
    bool has_files = *node->detect && !strcaseeq(node->detect, "off");
    for (size_t i = 0; i < node->gres_line_count; i++)
        has_files |= strcaseeq(node->gres_lines[i]->name, "gpu") && node->gres_lines[i]->files;
    if (node_gpus_declared(node) && !has_files)
        finding_add(
            exam, "gpu-files-missing", SEVERITY_NOTE, node->at,
            "gres.conf has no File= and no AutoDetect for the GPUs of %s. Slurm then cannot tell jobs which are "
            "theirs, or drains the node. Berth needs neither. `berth detect` on the node prints the lines.",
            node->name);
}

void check_gpu_counts(struct exam *exam, const struct node *node)
{
    check_files(exam, node);
    struct tally tally = count(exam, node);
    const struct origin *origin = origin_find(node->origins, "Gres");
    struct where at = origin ? origin->at : node->at;
    bool against_hardware = tally.knows_hardware && tally.seen != tally.declared;
    uint64_t other = against_hardware ? tally.seen : tally.listed;
    if (node->gres != node->gres_as_written || other == tally.declared ||
        (!against_hardware && (!tally.listed || (!tally.declared && !tally.is_named) ||
                               (*node->detect && !strcaseeq(node->detect, "off") && other < tally.declared))))
        return;
    struct finding *finding = finding_add(
        exam, "gpu-count-mismatch", SEVERITY_WARNING, at,
        "slurm.conf gives %s %" PRIu64 " GPU(s), and %s %" PRIu64 ". %s%s", node->name, tally.declared,
        against_hardware ? "its hardware has" : "gres.conf lists", other,
        other < tally.declared ? "Slurm drains the node. Berth uses those that are there."
                               : "No job gets the others, in Berth or in Slurm.",
        !tally.knows_hardware ? " The fix believes gres.conf; give --hardware to settle which is right." : "");
    if ((against_hardware || !tally.knows_hardware) && other)
        fix_node_gres(exam, finding, node, type_declared, other);
    else if (!against_hardware && other < tally.declared)
        add_unlisted(exam, finding, node, tally.declared);
    else if (!against_hardware)
        drop_unoffered(exam, finding, node);
}
