#include "cmd/doctor/rules/folding.h"

#include "cmd/doctor/fixes/edits.h"
#include "lib/base/hostlist.h"
#include "lib/conf/gres/gres_lines.h"

enum { FEWEST_NAMES = 3 };

/* Lines that differ only in their nodes. */
struct line_group {
    struct words names;
    VEC(struct where) lines;
    size_t entries;
};

struct groups {
    struct arena arena;
    struct map by_rest, seen;
    VEC(struct line_group *) list;
};

static void groups_done(struct groups *groups)
{
    VEC_EACH (group, &groups->list) {
        words_done(&(*group)->names);
        VEC_FREE(&(*group)->lines);
    }
    VEC_FREE(&groups->list);
    map_done(&groups->by_rest);
    map_done(&groups->seen);
    arena_done(&groups->arena);
}

/* Outside brackets. */
static size_t count_entries(const char *list)
{
    size_t count = 1;
    for (bool inside = false; *list; list++) {
        inside = *list == '[' || (inside && *list != ']');
        count += !inside && *list == ',';
    }
    return count;
}

/* A value that came from a DEFAULT line is part of the rest, so lines under different defaults stay apart. */
static void add_line(struct groups *groups, const char *kind, const struct origin *origins)
{
    SCOPED(buf, rest);
    struct error unused;
    uintptr_t address = (uintptr_t)origins;
    const struct origin *names = origin_find(origins, "NodeName");
    if (!names || origin_find(origins, "NodeAddr") || origin_find(origins, "NodeHostname") ||
        origin_find(origins, "Port") || map_get(&groups->seen, &address, sizeof(address)))
        return;
    map_put(&groups->seen, &address, sizeof(address), groups);
    buf_printf(&rest, "%s %s", kind, names->at.file);
    for (const struct origin *origin = origins; origin; origin = origin->earlier)
        buf_printf(&rest, " %s=%s", origin->key, streq(origin->key, "NodeName") ? "" : origin->text);
    struct line_group *group = map_get_text(&groups->by_rest, rest.data);
    if (!group) {
        group = ARENA_NEW(&groups->arena, struct line_group, 1);
        map_put_text(&groups->by_rest, rest.data, group);
        VEC_PUSH(&groups->list, group);
    }
    hostlist_expand(&groups->arena, names->text, &group->names, &unused);
    VEC_PUSH(&group->lines, names->at);
    group->entries += count_entries(names->text);
}

static int by_line(const void *a, const void *b)
{
    return COMPARE(((const struct where *)a)->line, ((const struct where *)b)->line);
}

/* `entries` is how many names and ranges there now are. */
static struct finding *suggest(struct exam *exam, struct where at, const char *key, struct words *names, size_t entries)
{
    SCOPED(buf, folded);
    SCOPED(buf, plain);
    hostlist_sort(names);
    hostlist_fold(&folded, names->items, names->count, FOLD_FOR_PEOPLE);
    hostlist_fold(&plain, names->items, names->count, FOLD_FOR_PROGRAMS);
    if (names->count < FEWEST_NAMES || count_entries(buf_text(&folded)) + FEWEST_NAMES - 1 > entries)
        return NULL;
    struct finding *finding = finding_add(
        &exam->findings, "hostlist-can-fold", SEVERITY_NOTE, at, "These %zu nodes can be written %s.%s", names->count,
        folded.data,
        streq(folded.data, plain.data) ? "" : " Berth takes a range with a suffix after it. Slurm does from 23.02 on.");
    fix_set(exam, finding, at, arena_printf(&exam->findings.arena, "%s=%s", key, folded.data));
    return finding;
}

static void check_group(struct exam *exam, struct line_group *group)
{
    VEC_SORT(&group->lines, by_line);
    struct finding *finding = suggest(exam, group->lines.items[0], "NodeName", &group->names, group->entries);
    for (size_t i = 1; i < group->lines.count; i++)
        fix_replace(exam, finding, group->lines.items[i], "");
}

static void check_partition(struct exam *exam, const struct partition *partition)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    struct error unused;
    const struct origin *origin = origin_find(partition->origins, "Nodes");
    if (origin && hostlist_expand(&arena, origin->text, &names, &unused) && names.count == partition->node_count &&
        !exam->cluster->node_sets.count)
        suggest(exam, origin->at, "Nodes", &names, count_entries(origin->text));
}

void check_folding(struct exam *exam)
{
    SCOPED(groups, groups);
    VEC_EACH (node, &exam->cluster->nodes) {
        add_line(&groups, "node", node->origins);
        for (size_t i = 0; i < node->gres_line_count; i++)
            add_line(&groups, "gres", node->gres_lines[i]->origins);
    }
    VEC_EACH (group, &groups.list)
        check_group(exam, *group);
    VEC_EACH (partition, &exam->cluster->partitions)
        check_partition(exam, partition);
}
