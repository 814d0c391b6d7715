#include "lib/conf/slurm_conf/partition_sharing.h"

#include "lib/base/hostlist.h"
#include "lib/base/units.h"

enum { DEFAULT_JOBS_PER_CPU = 4, MAX_JOBS_PER_CPU = 32767 };

static void share_nothing(struct partition *partition, bool is_exclusive)
{
    partition->oversubscription = OVERSUBSCRIBE_NO;
    partition->jobs_per_cpu = 1;
    partition->is_exclusive = is_exclusive;
}

static bool read_oversubscribe(struct arena *arena, const char *text, struct partition *partition)
{
    const char *word = arena_copy(arena, text, strcspn(text, ":"));
    const char *count = strchr(text, ':');
    bool is_forced = strcaseeq(word, "FORCE");
    uint32_t jobs = DEFAULT_JOBS_PER_CPU;
    if (list_has_ignoring_case("NO,FALSE,0,EXCLUSIVE", text)) {
        share_nothing(partition, strcaseeq(text, "EXCLUSIVE"));
        return true;
    }
    if (!is_forced && !list_has_ignoring_case("YES,TRUE,1", word))
        return false;
    if (count && (!parse_u32(count + 1, &jobs) || !jobs || jobs > MAX_JOBS_PER_CPU))
        return false;

    share_nothing(partition, false);
    partition->jobs_per_cpu = jobs;
    if (is_forced)
        partition->oversubscription = OVERSUBSCRIBE_FORCE;
    else if (jobs > 1)
        partition->oversubscription = OVERSUBSCRIBE_YES;
    return true;
}

static void set_exclusive(struct loader *loader, struct partition *partition, const struct origin *entry)
{
    if (strcaseeq(entry->text, "NODE")) {
        share_nothing(partition, true);
    } else if (strcaseeq(entry->text, "TOPO")) {
        problem_unenforced(loader->problems, entry, "Exclusive", "jobs share switches");
    } else if (list_has_ignoring_case("NO,USER", entry->text)) {
        partition->is_exclusive = false;
        partition->is_exclusive_to_user = strcaseeq(entry->text, "USER");
    } else {
        problem_error(loader->problems, entry, "write NO, NODE, USER or TOPO", "the value is not valid");
    }
}

static void set_submit_hosts(struct loader *loader, struct partition *partition, const struct origin *entry)
{
    SCOPED(words, names);
    struct error cause;
    if (!strcaseeq(entry->text, "ALL") && !hostlist_expand(loader->arena, entry->text, &names, &cause))
        problem_error(loader->problems, entry, "write ALL, or names such as login[1-2]", "%s", cause.text);
    partition->submit_host_count = names.count;
    partition->submit_hosts =
        names.count ? arena_copy(loader->arena, names.items, names.count * sizeof(*names.items)) : NULL;
}

static void check_selection(struct loader *loader, const struct origin *entry)
{
    static const char *const known = "NONE,CR_Core,CR_Core_Memory,CR_Socket,CR_Socket_Memory";
    enum cpu_unit unit = loader->cluster->settings.cpu_unit;
    if (!list_has_ignoring_case(known, entry->text))
        problem_error(loader->problems, entry, arena_printf(loader->arena, "write one of %s", known),
                      "the value is not valid");
    else if (unit != UNIT_CORE && unit != UNIT_SOCKET && !strcaseeq(entry->text, "NONE"))
        problem_warning(loader->problems, entry, "", "this has no effect unless the site hands out cores or sockets");
}

void partition_sharing_set_key(struct loader *loader, struct partition *partition, const struct origin *entry)
{
    const char *key = entry->key;
    if (list_has_ignoring_case("OverSubscribe,Shared", key)) {
        if (!read_oversubscribe(loader->arena, entry->text, partition))
            problem_error(loader->problems, entry,
                          "write NO, EXCLUSIVE, YES[:count] or FORCE[:count], with a count from 1 to 32767",
                          "the value is not valid");
    } else if (strcaseeq(key, "ExclusiveUser")) {
        if (!parse_yes_no(entry->text, &partition->is_exclusive_to_user))
            problem_error(loader->problems, entry, "write YES or NO", "the value is not valid");
    } else if (strcaseeq(key, "Exclusive")) {
        set_exclusive(loader, partition, entry);
    } else if (strcaseeq(key, "AllocNodes")) {
        set_submit_hosts(loader, partition, entry);
    } else if (strcaseeq(key, "SelectTypeParameters")) {
        check_selection(loader, entry);
    }
}

void partition_sharing_end_line(struct partition *partition)
{
    if (strcaseeq(origin_text(partition->origins, "Exclusive"), "NODE") ||
        strcaseeq(origin_text(partition->origins, "OverSubscribe"), "EXCLUSIVE"))
        share_nothing(partition, true);
}

void partition_sharing_settle(struct loader *loader, struct partition *partition)
{
    const struct settings *site = &loader->cluster->settings;
    const char *own = origin_text(partition->origins, "SelectTypeParameters");
    partition->jobs_per_cpu = MAX(partition->jobs_per_cpu, 1);
    if (partition->jobs_per_cpu > 1 && list_has_ignoring_case(site->preemption.mode_text, "GANG"))
        problem_unsupported(
            loader->problems, origin_find(partition->origins, "OverSubscribe"), "",
            "Berth does not act on GANG: jobs that share a CPU run side by side, and do not take turns");

    partition->cpu_unit = site->cpu_unit;
    partition->track_memory = site->track_memory;
    if (!*own || strcaseeq(own, "NONE") || (site->cpu_unit != UNIT_CORE && site->cpu_unit != UNIT_SOCKET))
        return;

    partition->cpu_unit = list_has_ignoring_case("CR_Core,CR_Core_Memory", own) ? UNIT_CORE : UNIT_SOCKET;
    partition->track_memory = list_has_ignoring_case("CR_Core_Memory,CR_Socket_Memory", own);
}
