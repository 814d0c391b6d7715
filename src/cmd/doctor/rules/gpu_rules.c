#include "cmd/doctor/rules/gpu_rules.h"

#include "cmd/doctor/fixes/edits.h"
#include "cmd/doctor/fixes/gpu_lines.h"
#include "cmd/doctor/rules/counts.h"
#include "lib/base/ranges.h"
#include "lib/conf/gres/numbering.h"
#include "lib/model/gpu_names.h"

static const struct origin *key_of(const struct node *node, uint32_t gpu, const char *key)
{
    const struct origin *origin = origin_find(node->gpus[gpu].origins, key);
    return origin && *origin->text ? origin : NULL;
}

static const char *list_cores(struct exam *exam, const uint64_t *cores)
{
    SCOPED(buf, text);
    format_bits(&text, cores, CPU_WORDS);
    return text.size ? arena_strdup(&exam->findings.arena, text.data) : NULL;
}

/* What the hardware shows, or else what the numbers would mean if they were threads'. */
static const char *cores_meant(struct exam *exam, const struct node *node, uint32_t gpu)
{
    SCOPED(numbers, threads);
    uint64_t cores[CPU_WORDS];
    const struct origin *origin = key_of(node, gpu, "Cores");
    if (bits_count(node->topology->wiring.near_cores[gpu], CPU_WORDS))
        return list_cores(exam, node->topology->wiring.near_cores[gpu]);
    if (!origin || !ranges_parse(origin->text, UINT16_MAX, &threads) || !numbering_read(node, &threads, cores))
        return NULL;
    return list_cores(exam, cores);
}

static const char *type_offered(struct exam *exam, const struct node *node, uint32_t gpu)
{
    const char *type = exam->cluster->gpu_types.items[node->gpus[gpu].type];
    const char *model = node->gpus[gpu].model;
    struct arena *arena = &exam->findings.arena;
    if (*model && !gpu_type_fits(arena, type, model))
        return text_or(gpu_short_type(arena, model), gpu_long_type(arena, model));
    return type;
}

static void fix_types(struct exam *exam, struct finding *finding, const struct node *node)
{
    const struct origin *done = NULL;
    fix_node_gres(exam, finding, node, type_offered, 0);
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++) {
        const struct origin *type = key_of(node, gpu, "Type");
        if (type && type != done && !strcaseeq(type->text, type_offered(exam, node, gpu)))
            fix_gpu_line(exam, finding, node, node->gpus[gpu].origins, "Type", type_offered);
        done = type;
    }
}

/* False if nothing can be told of one of them. */
static bool can_fix(struct exam *exam, const struct node *node, const struct origin *line, gpu_value *value)
{
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
        if (node->gpus[gpu].origins == line && !value(exam, node, gpu))
            return false;
    return true;
}

void gpu_problem_fix(struct exam *exam, struct finding *finding, const struct problem *problem)
{
    const struct node *node = &exam->cluster->nodes.items[cluster_find_node(exam->cluster, problem->node)];
    gpu_value *value;
    if (streq(problem->id, "links-wrong"))
        value = gpu_true_links;
    else if (streq(problem->id, "cores-wrong"))
        value = gpu_near_sockets;
    else
        value = cores_meant;
    if (streq(problem->id, "gpu-type-mismatch"))
        fix_types(exam, finding, node);
    for (uint32_t gpu = 0; list_has("Cores,Links", problem->key) && gpu < node->gpu_count; gpu++) {
        const struct origin *origin = key_of(node, gpu, problem->key);
        if (!origin || !on_same_line(origin->at, problem->at))
            continue;
        if (can_fix(exam, node, node->gpus[gpu].origins, value))
            fix_gpu_line(exam, finding, node, node->gpus[gpu].origins, problem->key, value);
        return;
    }
}

static bool slurm_detects_links(const struct node *node)
{
    return node->auto_detect == DETECT_NVML || node->auto_detect == DETECT_RSMI || node->auto_detect == DETECT_FULL;
}

static bool slurm_detects_cores(const struct node *node)
{
    return slurm_detects_links(node) || node->auto_detect == DETECT_NVIDIA || node->auto_detect == DETECT_ONEAPI;
}

static struct where place_of(const struct node *node, uint32_t gpu)
{
    const struct origin *name = origin_find(node->gpus[gpu].origins, "Name");
    return name ? name->at : node->at;
}

static void check_missing_cores(struct exam *exam, const struct node *node, uint32_t gpu)
{
    const struct origin *line = node->gpus[gpu].origins;
    bool known = bits_count(node->topology->wiring.near_cores[gpu], CPU_WORDS);
    if (key_of(node, gpu, "Cores") || slurm_detects_cores(node))
        return;
    if (!node_has_sockets(node) || node->sockets < 2)
        return;
    if (known && !(node->topology->located & BIT(gpu))) /* it is near every core */
        return;
    if (!known && gpu && !key_of(node, gpu - 1, "Cores")) /* with no line to write, once is enough */
        return;
    struct finding *finding = finding_add(
        &exam->findings, "cores-missing", node->gpu_count > 1 ? SEVERITY_WARNING : SEVERITY_NOTE, place_of(node, gpu),
        "Nothing says which of the %u sockets of %s is near each GPU. Slurm then spreads a job's CPUs over "
        "the sockets, whatever GPU it has. Berth %s.%s",
        node->sockets, node->name,
        node->auto_detect == DETECT_OFF ? "packs them on one, which may be the far one" : "detects it",
        known ? "" : " For the line to write, run `berth detect` on the node, or give --hardware.");
    if (can_fix(exam, node, line, gpu_near_sockets))
        fix_gpu_line(exam, finding, node, line, "Cores", gpu_near_sockets);
}

static void check_written_cores(struct exam *exam, const struct node *node, uint32_t gpu)
{
    const struct origin *origin = key_of(node, gpu, "Cores");
    const char *cores = cores_meant(exam, node, gpu);
    const char *sockets = gpu_near_sockets(exam, node, gpu);
    if (!origin)
        return;
    if (line_has_key(exam, origin->at, "CPUs"))
        fix_rename(exam,
                   finding_add(&exam->findings, "cpus-key-is-old", SEVERITY_NOTE, origin->at,
                               "CPUs= is the old name of Cores=, and is read as that: it counts cores, not threads."),
                   origin->at, "CPUs", "Cores");
    if (cores && sockets && !streq(cores, sockets))
        finding_add(
            &exam->findings, "cores-split-socket", SEVERITY_NOTE, origin->at,
            "Cores=%s is not made of whole sockets. Berth keeps to it. Slurm has only ever gone by sockets, and its "
            "newest releases refuse anything but Cores=%s.",
            origin->text, sockets);
}

static void check_missing_links(struct exam *exam, const struct node *node, uint32_t gpu)
{
    const Hardware *hardware = exam_hardware(exam, node);
    if (!hardware || !hardware->links_known || !node->topology->linked)
        return;
    if (key_of(node, gpu, "Links") || slurm_detects_links(node))
        return;
    struct finding *finding = finding_add(
        &exam->findings, "links-missing", node->topology->has_pairs ? SEVERITY_WARNING : SEVERITY_NOTE,
        place_of(node, gpu), "The GPUs of %s have direct links, and there is no Links=. %s Berth %s.", node->name,
        node->topology->has_pairs ? "Slurm then gives a job unlinked GPUs while linked ones are free."
                                  : "They are all linked alike, so no choice suffers.",
        node->auto_detect == DETECT_OFF ? "does not know them either" : "detects them");
    if (node->topology->has_pairs)
        fix_gpu_line(exam, finding, node, node->gpus[gpu].origins, "Links", gpu_true_links);
}

static const char *without_word(struct arena *arena, const char *list, const char *word)
{
    SCOPED(words, words);
    SCOPED(buf, text);
    text_split(arena, list, ",", &words);
    VEC_EACH (each, &words)
        if (!strcasestr(*each, word))
            buf_printf(&text, "%s%s", text.size ? "," : "", *each);
    return arena_strdup(arena, buf_text(&text));
}

static void check_one_socket(struct exam *exam, const struct node *node)
{
    const struct settings *site = &exam->cluster->settings;
    const struct topology *topology = node->topology;
    uint64_t all = first_bits(node->gpu_count);
    uint64_t sockets = topology_sockets(topology, all);
    if (node->gpu_count < 2 || !node_has_sockets(node) || node->sockets < 2)
        return;
    if (topology->located != all || count_bits(sockets) != 1)
        return;
    if (node->cores_kept_per_gpu && !site->enforce_binding) /* the site has seen to it */
        return;
    struct finding *finding = finding_add(
        &exam->findings, "gpus-on-one-socket", site->enforce_binding ? SEVERITY_WARNING : SEVERITY_NOTE,
        place_of(node, 0),
        "All %u GPUs of %s are near socket %u, which has %u of its %u cores. %s If that is not so, correct Cores=. "
        "RestrictedCoresPerGPU (Slurm 24.05 on) keeps near cores from jobs with no GPU.",
        node->gpu_count, node->name, lowest_bit(sockets), node->cores_per_socket,
        node->sockets * node->cores_per_socket,
        site->enforce_binding ? "Under ENFORCE_BINDING_GRES, GPUs stay idle once those are taken, in Berth as in Slurm."
                              : "Once those are taken, Berth uses the far ones. Older releases of Slurm leave the "
                                "other GPUs idle, unless jobs give --gres-flags=disable-binding.");
    if (site->enforce_binding)
        fix_site_key(exam, finding, "SelectTypeParameters",
                     without_word(&exam->findings.arena, site->select_parameters, "ENFORCE_BINDING_GRES"));
    uint32_t fewest = UINT32_MAX;
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++)
        fewest = MIN(fewest, bits_count(topology->wiring.near_cores[gpu], CPU_WORDS));
    if (!node->cores_kept_per_gpu && fewest >= node->gpu_count)
        fix_set(exam, finding, node->at, "RestrictedCoresPerGPU=1");
}

void check_gpu_wiring(struct exam *exam, const struct node *node)
{
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++) {
        check_missing_cores(exam, node, gpu);
        check_written_cores(exam, node, gpu);
        check_missing_links(exam, node, gpu);
    }
    check_one_socket(exam, node);
}
