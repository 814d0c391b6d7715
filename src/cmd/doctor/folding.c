/* Lines and lists that a host range would shorten. */
#include "cmd/doctor/doctor.h"
#include "lib/base/hostlist.h"
#include "lib/conf/gres/gres_lines.h"

enum { FEWEST_NAMES = 3 };

/* Lines that differ only in their nodes. */
struct family {
    struct words names;
    VEC(struct where) lines;
    size_t entries;
};

struct families {
    struct arena arena;
    struct map by_rest, seen;
    VEC(struct family *) list;
};

static void families_done(struct families *families)
{
    VEC_EACH (family, &families->list) {
        words_done(&(*family)->names);
        VEC_FREE(&(*family)->lines);
    }
    VEC_FREE(&families->list);
    map_done(&families->by_rest);
    map_done(&families->seen);
    arena_done(&families->arena);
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
static void add_line(struct families *families, const char *kind, const struct origin *origins)
{
    SCOPED(buf, rest);
    struct error unused;
    uintptr_t address = (uintptr_t)origins;
    const struct origin *names = origin_find(origins, "NodeName");
    if (!names || origin_find(origins, "NodeAddr") || origin_find(origins, "NodeHostname") ||
        origin_find(origins, "Port") || map_get(&families->seen, &address, sizeof(address)))
        return;
    map_put(&families->seen, &address, sizeof(address), families);
    buf_printf(&rest, "%s %s", kind, names->at.file);
    for (const struct origin *origin = origins; origin; origin = origin->earlier)
        buf_printf(&rest, " %s=%s", origin->key, streq(origin->key, "NodeName") ? "" : origin->text);
    struct family *family = map_get_text(&families->by_rest, rest.data);
    if (!family) {
        map_put_text(&families->by_rest, rest.data, family = ARENA_NEW(&families->arena, struct family, 1));
        VEC_PUSH(&families->list, family);
    }
    hostlist_expand(&families->arena, names->text, &family->names, &unused);
    VEC_PUSH(&family->lines, names->at);
    family->entries += count_entries(names->text);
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
        exam, "hostlist-can-fold", SEVERITY_NOTE, at, "These %zu nodes can be written %s.%s", names->count, folded.data,
        streq(folded.data, plain.data) ? "" : " Berth takes a range with a suffix after it. Slurm does from 23.02 on.");
    fix_set(exam, finding, at, arena_printf(&exam->findings.arena, "%s=%s", key, folded.data));
    return finding;
}

static void check_family(struct exam *exam, struct family *family)
{
    VEC_SORT(&family->lines, by_line);
    struct finding *finding = suggest(exam, family->lines.items[0], "NodeName", &family->names, family->entries);
    for (size_t i = 1; i < family->lines.count; i++)
        fix_replace(exam, finding, family->lines.items[i], "");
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
    SCOPED(families, families);
    VEC_EACH (node, &exam->cluster->nodes) {
        add_line(&families, "node", node->origins);
        for (size_t i = 0; i < node->gres_line_count; i++)
            add_line(&families, "gres", node->gres_lines[i]->origins);
    }
    VEC_EACH (family, &families.list)
        check_family(exam, *family);
    VEC_EACH (partition, &exam->cluster->partitions)
        check_partition(exam, partition);
}
