#include "lib/explain/shortage.h"

#include <inttypes.h>

#include "lib/base/bits.h"
#include "lib/base/hostlist.h"
#include "lib/explain/words.h"
#include "lib/model/gpu_parts.h"

enum { MAX_GROUPS = 4, MAX_HOLDERS_NAMED = 3, LONGEST_NODE_LIST = 60 };

void shortfall_done(struct shortfall *shortfall)
{
    VEC_FREE(&shortfall->nodes);
    for (size_t i = 0; i < RESOURCES; i++)
        VEC_FREE(&shortfall->holders[i]);
    arena_done(&shortfall->arena);
}

void shortfall_list_holders(const struct shortfall *shortfall, enum resource resource, struct numbers *ids)
{
    VEC_EACH (holder, &shortfall->holders[resource])
        VEC_PUSH(ids, holder->id);
}

static int by_end(const void *a, const void *b)
{
    const struct holder *x = a, *y = b;
    return x->end != y->end ? COMPARE(x->end, y->end) : COMPARE(x->id, y->id);
}

static void format_until(struct buf *out, const struct holder *holder, int64_t now)
{
    buf_puts(out, holder->end == NEVER ? "with no time limit" : "until ");
    if (holder->end != NEVER)
        format_moment(out, holder->end, now);
}

void shortfall_format_holders(struct buf *out, struct shortfall *shortfall, enum resource resource, const char *what)
{
    struct holder *holders = shortfall->holders[resource].items;
    size_t count = 0;
    VEC_SORT(&shortfall->holders[resource], by_end);
    VEC_EACH (holder, &shortfall->holders[resource])
        if (!count || holders[count - 1].id != holder->id)
            holders[count++] = *holder;
    shortfall->holders[resource].count = count;
    for (size_t i = 0; i < count; i++) {
        if (holders[i].is_private) {
            buf_printf(out, "; other users' jobs hold some or all of %s", what);
            return;
        }
    }
    size_t named = count > MAX_HOLDERS_NAMED + 1 ? MAX_HOLDERS_NAMED : count;
    if (!count)
        return;
    buf_puts(out, count > 1 ? "; jobs " : "; job ");
    for (size_t i = 0; i < named; i++)
        buf_printf(out, "%s%s", list_separator(i, count), holders[i].label);
    if (named < count)
        buf_printf(out, " and %zu more", count - named);
    buf_printf(out, " %s %s%s", count > 1 ? "hold" : "holds", what,
               count > 1 && holders[0].end != holders[count - 1].end ? ", the first " : " ");
    format_until(out, holders, shortfall->now);
}

struct node_group {
    struct words names;
    const struct node_view *first;
    uint64_t least[RESOURCES], most[RESOURCES]; /* that is free */
};

static bool has_its_gpus(const struct node_view *node)
{
    return node->need[RESOURCE_GPUS] && !(node->lacks & BIT(RESOURCE_GPUS));
}

static void join_group(struct node_group *groups, size_t *count, const struct node_view *node, enum resource resource)
{
    struct node_group *group = groups;
    while (group < groups + *count &&
           (group->first->need[resource] != node->need[resource] || has_its_gpus(group->first) != has_its_gpus(node)))
        group++;
    if (group == groups + MAX_GROUPS) {
        VEC_PUSH(&group->names, node->name);
        return;
    }
    *count += group == groups + *count;
    for (size_t i = 0; i < RESOURCES; i++) {
        group->least[i] = group->first ? MIN(group->least[i], node->free[i]) : node->free[i];
        group->most[i] = MAX(group->most[i], node->free[i]);
    }
    if (!group->first)
        group->first = node;
    VEC_PUSH(&group->names, node->name);
}

static void format_amount(struct buf *out, const struct shortfall *shortfall, enum resource resource, uint64_t amount)
{
    enum gpu_unit unit = resource == RESOURCE_GPUS ? shortfall->gpu_unit : IN_GPUS;
    if ((resource == RESOURCE_MEMORY || unit == IN_MEGABYTES) && amount)
        format_megabytes(out, amount);
    else if (unit == IN_BILLIONTHS) /* what rounding has left over is nothing */
        format_gpu_count(out, amount < SMALLEST_FRACTION / 10 ? 0 : (double)amount / WHOLE_GPU);
    else
        buf_number(out, amount);
}

static void format_free(struct buf *out, const struct shortfall *shortfall, const struct node_group *group,
                        enum resource resource)
{
    format_amount(out, shortfall, resource, group->least[resource]);
    if (group->most[resource] == group->least[resource])
        return;
    buf_puts(out, " to ");
    format_amount(out, shortfall, resource, group->most[resource]);
}

static void format_unit(struct buf *out, const struct shortfall *shortfall, const struct node_group *group,
                        enum resource resource, uint64_t count)
{
    const char *plural = count == 1 ? "" : "s";
    const char *space = *shortfall->gpu_kind ? " " : "";
    if (resource == RESOURCE_GPUS && shortfall->gpu_unit >= IN_MEGABYTES)
        buf_printf(out, " of one %s%sGPU", shortfall->gpu_kind, space);
    else if (resource == RESOURCE_GPUS && shortfall->gpu_unit)
        buf_puts(out, shortfall->gpu_unit == IN_SHARDS ? " shard" : " mps");
    else if (resource == RESOURCE_GPUS)
        buf_printf(out, " %s%sGPU%s", shortfall->gpu_kind, space, plural);
    else if (resource == RESOURCE_CPUS)
        buf_printf(out, " %s%s", group->first->counts_cores ? "core" : "CPU", plural);
    else
        buf_printf(out, " %s", resource == RESOURCE_MEMORY ? "of memory" : shortfall->gres_name);
}

static bool is_gpu_memory(const struct shortfall *shortfall, enum resource resource)
{
    return resource == RESOURCE_GPUS && shortfall->gpu_unit >= IN_MEGABYTES;
}

static void format_group(struct buf *out, const struct shortfall *shortfall, const struct node_group *group,
                         enum resource resource)
{
    SCOPED(buf, names);
    hostlist_fold(&names, group->names.items, group->names.count, FOLD_FOR_PEOPLE);
    if (shortfall->hides_nodes)
        buf_puts(out, group->names.count > 1 ? "some nodes" : "a node");
    else if (names.size > LONGEST_NODE_LIST)
        buf_printf(out, "%s and %zu other nodes", group->names.items[0], group->names.count - 1);
    else
        buf_puts(out, buf_text(&names));
    buf_puts(out, group->names.count > 1 ? " each have " : " has ");
    if (has_its_gpus(group->first)) {
        format_free(out, shortfall, group, RESOURCE_GPUS);
        format_unit(out, shortfall, group, RESOURCE_GPUS, group->most[RESOURCE_GPUS]);
        buf_puts(out, " free but ");
    }
    format_free(out, shortfall, group, resource);
    if (is_gpu_memory(shortfall, resource)) {
        format_unit(out, shortfall, group, resource, 1);
        buf_puts(out, " free at most, and it needs ");
        format_amount(out, shortfall, resource, group->first->need[resource]);
    } else {
        buf_puts(out, " of ");
        format_amount(out, shortfall, resource, group->first->need[resource]);
        format_unit(out, shortfall, group, resource, group->first->need[resource]);
        buf_puts(out, has_its_gpus(group->first) ? "" : " free");
    }
    if (group->most[resource] >= group->first->need[resource])
        buf_puts(out, ", but not in a form that it can use");
}

/* False, with nothing added, if that many are free. */
static bool format_gpus_in_all(struct buf *out, const struct shortfall *shortfall)
{
    uint64_t free = 0;
    VEC_EACH (node, &shortfall->nodes)
        free += node->free[RESOURCE_GPUS];
    if (shortfall->nodes_wanted < 2 || free >= shortfall->gpus_in_all)
        return false;
    buf_printf(out, "the nodes that it may use have %" PRIu64 " of %u", free, shortfall->gpus_in_all);
    format_unit(out, shortfall, NULL, RESOURCE_GPUS, shortfall->gpus_in_all);
    buf_puts(out, " free between them");
    return true;
}

static void format_nodes(struct buf *out, const struct shortfall *shortfall, enum resource resource)
{
    struct node_group groups[MAX_GROUPS + 1] = {0};
    size_t count = 0, ready = 0;
    VEC_EACH (node, &shortfall->nodes) {
        ready += !node->lacks;
        if (node->lacks & BIT(resource))
            join_group(groups, &count, node, resource);
    }
    if (!count)
        buf_puts(out, "too little is free on the nodes that could run it together");
    else if (ready < shortfall->nodes_wanted && shortfall->nodes_wanted > 1)
        buf_printf(out, "%zu of the %u nodes that it needs %s room", ready, shortfall->nodes_wanted,
                   ready == 1 ? "has" : "have");
    for (size_t i = 0; i < count; i++) {
        buf_separate(out, "; ");
        format_group(out, shortfall, &groups[i], resource);
    }
    if (groups[MAX_GROUPS].names.count)
        buf_printf(out, "; %zu more nodes are short too", groups[MAX_GROUPS].names.count);
    for (size_t i = 0; i < COUNT(groups); i++)
        words_done(&groups[i].names);
}

void shortfall_explain(struct shortfall *shortfall, enum resource resource, Explanation *explanation)
{
    static const char *const names[] = {"gpus", "cpus", "memory", "gres"};
    SCOPED(buf, text);
    SCOPED(numbers, ids);
    if (resource != RESOURCE_GPUS || !format_gpus_in_all(&text, shortfall))
        format_nodes(&text, shortfall, resource);
    shortfall_format_holders(&text, shortfall, resource, "the rest");
    shortfall_list_holders(shortfall, resource, &ids);
    explain_blocker(explanation, is_gpu_memory(shortfall, resource) ? "gpu_memory" : names[resource], &ids, "%s",
                    text.data);
}
