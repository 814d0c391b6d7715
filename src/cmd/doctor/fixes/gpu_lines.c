#include "cmd/doctor/fixes/gpu_lines.h"

#include "cmd/doctor/fixes/edits.h"
#include "lib/base/hostlist.h"
#include "lib/base/ranges.h"

static const char *gpu_file(struct exam *exam, const struct node *node, uint32_t index)
{
    enum { FIRST_RENDER_MINOR = 128 };
    const struct gpu *gpu = &node->gpus[index];
    if (*gpu->file)
        return gpu->file;
    if (list_has(gpu->variable, "CUDA_VISIBLE_DEVICES"))
        return arena_printf(&exam->findings.arena, "/dev/nvidia%u", gpu->visible);
    return arena_printf(&exam->findings.arena, "/dev/dri/renderD%u", FIRST_RENDER_MINOR + gpu->visible);
}

const char *gpu_near_sockets(struct exam *exam, const struct node *node, uint32_t gpu)
{
    SCOPED(buf, text);
    uint64_t cores[CPU_WORDS] = {0};
    uint32_t size = node_has_sockets(node) ? node->cores_per_socket : 1;
    for (uint32_t core = 0; core < node->sockets * node->cores_per_socket; core++)
        for (uint32_t i = 0; bits_has(node->topology->wiring.near_cores[gpu], core) && i < size; i++)
            bits_add(cores, core / size * size + i);
    format_bits(&text, cores, CPU_WORDS);
    return text.size ? arena_strdup(&exam->findings.arena, text.data) : NULL;
}

/* Where the GPU's own line has its -1, or else its index. */
static uint32_t column_of(const struct node *node, uint32_t gpu)
{
    SCOPED(arena, arena);
    SCOPED(words, entries);
    const struct origin *origin = origin_find(node->gpus[gpu].origins, "Links");
    text_split(&arena, origin ? origin->text : "", ",", &entries);
    VEC_EACH (entry, &entries)
        if (streq(*entry, "-1") && entry - entries.items < node->gpu_count)
            return (uint32_t)(entry - entries.items);
    return gpu;
}

/* With no hardware to go by, what the sound lines say of it. */
const char *gpu_true_links(struct exam *exam, const struct node *node, uint32_t gpu)
{
    SCOPED(buf, text);
    const Hardware *hardware = exam_hardware(exam, node);
    bool known = hardware && hardware->links_known && node->gpus[gpu].found;
    uint32_t row[NODE_MAX_GPUS] = {0};
    uint32_t self = known ? node->gpus[gpu].found_at : column_of(node, gpu);
    uint64_t columns = 0;
    for (uint32_t other = 0; other < node->gpu_count; other++)
        columns |= BIT(column_of(node, other));
    bool ordered = count_bits(columns) == node->gpu_count;
    if (!(known || ordered))
        self = gpu;
    for (uint32_t other = 0; other < node->gpu_count; other++)
        row[ordered ? column_of(node, other) : other] = node->topology->wiring.links[gpu][other];
    size_t count = known ? hardware->n_gpus : node->gpu_count;
    const uint32_t *links = known ? hardware->gpus[self]->links : row;
    for (uint32_t i = 0; i < count; i++) {
        buf_separate(&text, ",");
        buf_printf(&text, "%d", i == self ? -1 : (int)links[i]);
    }
    return arena_strdup(&exam->findings.arena, buf_text(&text));
}

struct rewrite {
    struct exam *exam;
    const struct origin *line; /* NULL for GPUs that have none */
    const char *key;
    gpu_value *value;
};

static const char *value_of(const struct rewrite *rewrite, const struct node *node, uint32_t gpu, const char *key)
{
    if (rewrite->key && streq(key, rewrite->key)) {
        const char *value = rewrite->value(rewrite->exam, node, gpu);
        if (value)
            return value;
    }
    if (rewrite->line)
        return origin_text(rewrite->line, key);
    if (streq(key, "Type"))
        return rewrite->exam->cluster->gpu_types.items[node->gpus[gpu].type];
    if (rewrite->key) /* a new line for one key says no more than it must */
        return "";
    if (streq(key, "Cores") && node_has_sockets(node))
        return text_or(gpu_near_sockets(rewrite->exam, node, gpu), "");
    if (streq(key, "Links") && node->topology->linked)
        return gpu_true_links(rewrite->exam, node, gpu);
    return "";
}

/* The line, with a \n in place of its files. */
static const char *describe(const struct rewrite *rewrite, const struct node *node, uint32_t gpu)
{
    static const char *const keys[] = {"Type", "File", "Cores", "Links", "Flags", "AutoDetect"};
    SCOPED(buf, text);
    buf_puts(&text, "Name=gpu");
    for (size_t i = 0; i < COUNT(keys); i++) {
        const char *value = streq(keys[i], "File") ? "\n" : value_of(rewrite, node, gpu, keys[i]);
        if (*value == '\n' && node->gpus[gpu].file_count > 1 && text_after(node->gpus[gpu].uuid, "MIG-")) {
            buf_puts(&text, " MultipleFiles=\n");
            for (size_t j = 1; j < node->gpus[gpu].file_count; j++)
                buf_printf(&text, ",%s", node->gpus[gpu].files[j]);
        } else if (*value) {
            buf_printf(&text, " %s=%s", keys[i], value);
        }
    }
    return arena_strdup(&rewrite->exam->findings.arena, text.data);
}

/* Neighbours that are alike share a line. */
static void format_node(struct buf *out, const struct rewrite *rewrite, const struct node *node)
{
    SCOPED(words, files);
    for (uint32_t gpu = 0; gpu < node->gpu_count; gpu++) {
        if (node->gpus[gpu].origins != rewrite->line)
            continue;
        const char *text = describe(rewrite, node, gpu);
        const char *gap = strchr(text, '\n');
        VEC_PUSH(&files, gpu_file(rewrite->exam, node, gpu));
        if (gpu + 1 < node->gpu_count && node->gpus[gpu + 1].origins == rewrite->line &&
            streq(text, describe(rewrite, node, gpu + 1)))
            continue;
        buf_add(out, text, (size_t)(gap - text));
        hostlist_fold(out, files.items, files.count, FOLD_FOR_PROGRAMS);
        buf_printf(out, "%s\n", gap + 1);
        files.count = 0;
    }
}

static void add_lines(struct buf *out, const char *nodes, const char *lines)
{
    for (const char *at = lines; *at; at = strchr(at, '\n') + 1)
        buf_printf(out, "%s%s%s%.*s\n", *nodes ? "NodeName=" : "", nodes, *nodes ? " " : "", (int)strcspn(at, "\n"),
                   at);
}

void format_gpu_lines(struct buf *out, struct exam *exam, const struct node *node)
{
    SCOPED(buf, lines);
    format_node(&lines, &(struct rewrite){exam}, node);
    add_lines(out, node->name, buf_text(&lines));
}

/* NULL unless every GPU of the line is to have the same. */
static const char *common_value(const struct rewrite *rewrite)
{
    const char *common = NULL;
    if (!rewrite->key || (!*origin_text(rewrite->line, "File") && !*origin_text(rewrite->line, "MultipleFiles") &&
                          !streq(rewrite->key, "Type")))
        return NULL;
    VEC_EACH (node, &rewrite->exam->cluster->nodes) {
        for (uint32_t gpu = 0; rewrite->line && node->topology && gpu < node->gpu_count; gpu++) {
            const char *value =
                node->gpus[gpu].origins == rewrite->line ? value_of(rewrite, node, gpu, rewrite->key) : common;
            if (common && !streq(value, common))
                return NULL;
            common = value;
        }
    }
    return common;
}

struct group {
    const char *lines;
    struct words names;
};

/* Nodes that come out alike share their lines. The line's own list stays if they all do. */
static void format_groups(struct buf *out, const struct rewrite *rewrite, const struct node *example)
{
    VEC(struct group) groups = {0};
    VEC_EACH (node, &rewrite->exam->cluster->nodes) {
        SCOPED(buf, lines);
        size_t at = 0;
        if (node->topology && (rewrite->line || on_same_line(node->at, example->at)))
            format_node(&lines, rewrite, node);
        while (at < groups.count && !streq(groups.items[at].lines, buf_text(&lines)))
            at++;
        if (lines.size && at == groups.count)
            VEC_PUSH(&groups, (struct group){arena_strdup(&rewrite->exam->findings.arena, lines.data)});
        if (lines.size)
            VEC_PUSH(&groups.items[at].names, node->name);
    }
    VEC_EACH (group, &groups) {
        SCOPED(buf, names);
        hostlist_fold(&names, group->names.items, group->names.count, FOLD_FOR_PROGRAMS);
        add_lines(out, groups.count == 1 && rewrite->line ? origin_text(rewrite->line, "NodeName") : names.data,
                  group->lines);
        words_done(&group->names);
    }
    VEC_FREE(&groups);
}

/* With any older name, as fix_set() takes them. */
static const char *spellings_of(const char *key)
{
    if (streq(key, "Cores"))
        return "Cores,CPUs";
    return streq(key, "Links") ? "Links,Link" : key;
}

void fix_gpu_line(struct exam *exam, struct finding *finding, const struct node *node, const struct origin *line,
                  const char *key, gpu_value *value)
{
    if (!finding)
        return;
    struct rewrite rewrite = {.exam = exam, .line = line, .key = key, .value = value};
    const char *common = common_value(&rewrite);
    if (common) {
        fix_set(exam, finding, line->at, arena_printf(&exam->findings.arena, "%s=%s", spellings_of(key), common));
        return;
    }
    if (*origin_text(line, "MultipleFiles"))
        return;

    SCOPED(buf, lines);
    format_groups(&lines, &rewrite, node);
    if (line)
        fix_replace(exam, finding, line->at, buf_text(&lines));
    else
        fix_append(exam, finding, "gres.conf", buf_text(&lines));
}
