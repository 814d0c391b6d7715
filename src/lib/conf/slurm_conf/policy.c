#include "lib/conf/slurm_conf/policy.h"

#include "lib/base/ranges.h"
#include "lib/model/tres.h"

/* A job that has waited for PriorityMaxAge then ranks with the newest job of the most deserving user. */
enum { DEFAULT_WEIGHT = 100000, DEFAULT_PLAN_DEPTH = 64 };

struct weights weights_read(struct loader *loader, const struct origin *entry)
{
    SCOPED(tres_list, list);
    struct error err;
    if (entry && !tres_parse(entry->text, TRES_WEIGHTS, &list, &err))
        problem_error(loader->problems, entry, err.hint, "%s", err.text);
    return (struct weights){arena_copy(loader->arena, list.items, list.count * sizeof(struct tres)), list.count};
}

/* Slurm needs GANG beside SUSPEND, so there it asks for nothing more. */
static size_t count_words_acted_on(enum preempt_mode mode)
{
    if (mode == PREEMPT_OFF)
        return 0;
    return mode == PREEMPT_SUSPEND ? 2 : 1;
}

void preempt_mode_check(struct loader *loader, const struct origin *entry)
{
    enum preempt_mode mode;
    if (!entry || !*entry->text)
        return;
    if (!preempt_mode_parse(entry->text, &mode))
        problem_error(loader->problems, entry, "write OFF, CANCEL, REQUEUE or SUSPEND", "the value is not valid");
    else if (list_count(entry->text) > count_words_acted_on(mode) && !strcaseeq(entry->text, "OFF"))
        problem_unsupported(loader->problems, entry, "",
                            "Berth does not act on GANG, WITHIN or PRIORITY: jobs never take turns, and equals never "
                            "preempt each other");
}

/* `done` are acted on, and `not_done` are only known. */
static void check_words(struct loader *loader, const char *key, const char *done, const char *not_done)
{
    SCOPED(words, words);
    const struct origin *origin = loader_site_key(loader, key);
    text_split(loader->arena, origin ? origin->text : "", ",", &words);
    VEC_EACH (word, &words) {
        if (list_has_ignoring_case(not_done, *word))
            problem_unsupported(loader->problems, origin, "", "Berth does not act on %s", *word);
        else if (!list_has_ignoring_case(done, *word))
            problem_warning(loader->problems, origin, arena_printf(loader->arena, "it knows %s", done),
                            "Berth does not know %s, and does not act on it", *word);
    }
}

static void settle_priority(struct loader *loader, struct settings *settings)
{
    struct priority_rules *rules = &settings->priority;
    rules->multifactor = strstr(rules->type, "multifactor");
    rules->by_gpu_time = true;
    for (const struct origin *origin = settings->origins; origin; origin = origin->earlier)
        if (text_after(origin->key, "PriorityWeight") || streq(origin->key, "PriorityType"))
            rules->by_gpu_time = false;
    if (rules->by_gpu_time)
        rules->age = rules->fair_share = DEFAULT_WEIGHT;
    rules->tres = weights_read(loader, origin_find(settings->origins, "PriorityWeightTRES"));
    if (rules->half_life_min == UNLIMITED)
        rules->half_life_min = 0;
    check_words(loader, "PriorityFlags",
                "ACCRUE_ALWAYS,FAIR_TREE,NO_FAIR_TREE,MAX_TRES,MAX_TRES_GRES,SMALL_RELATIVE_TO_TIME,NO_NORMAL_ALL,"
                "NO_NORMAL_ASSOC,NO_NORMAL_PART,NO_NORMAL_QOS,NO_NORMAL_TRES",
                "CALCULATE_RUNNING,DEPTH_OBLIVIOUS,INCR_ONLY");
}

static void settle_preemption(struct loader *loader, struct settings *settings)
{
    struct preemption *rules = &settings->preemption;
    rules->by_partition = strstr(rules->type, "partition_prio");
    rules->by_qos = strstr(rules->type, "qos");
    preempt_mode_check(loader, loader_site_key(loader, "PreemptMode"));
    preempt_mode_parse(rules->mode_text, &rules->mode);
    if (!streq(rules->exempt_text, "-1") && !parse_seconds(rules->exempt_text, &rules->exempt_s))
        problem_error(loader->problems, origin_find(settings->origins, "PreemptExemptTime"),
                      "write minutes, MM:SS, HH:MM:SS or -1", "the value is not valid");
    check_words(loader, "PreemptParameters", "send_user_signal,youngest_first,strict_order",
                "reclaim_licenses,suspend_grace_time");
}

enum {
    ENFORCE_ASSOCIATIONS = 1 << 0,
    ENFORCE_LIMITS = 1 << 1,
    ENFORCE_QOS = 1 << 2,
    ENFORCE_SAFE = 1 << 3,
    ENFORCE_NO_RECORDS = 1 << 4,
    ENFORCE_ALL = 1 << 5,
};

// clang-format off
static const struct keywords enforce_words = KEYWORDS(
    {"associations", ENFORCE_ASSOCIATIONS},
    {"wckeys", ENFORCE_ASSOCIATIONS},
    {"1", ENFORCE_ASSOCIATIONS},
    {"yes", ENFORCE_ASSOCIATIONS},
    {"true", ENFORCE_ASSOCIATIONS},
    {"limits", ENFORCE_LIMITS},
    {"limit", ENFORCE_LIMITS},
    {"2", ENFORCE_LIMITS},
    {"qos", ENFORCE_QOS},
    {"safe", ENFORCE_SAFE},
    {"nojobs", ENFORCE_NO_RECORDS},
    {"nosteps", ENFORCE_NO_RECORDS},
    {"all", ENFORCE_ALL});
// clang-format on

static void settle_enforcement(struct loader *loader, struct enforcement *enforce)
{
    uint32_t asked = flags_parse(&enforce_words, enforce->text);
    enforce->safe = asked & (ENFORCE_SAFE | ENFORCE_ALL);
    enforce->qos = asked & (ENFORCE_QOS | ENFORCE_ALL);
    enforce->limits = enforce->safe || (asked & ENFORCE_LIMITS);
    enforce->associations = enforce->limits || enforce->qos || (asked & ENFORCE_ASSOCIATIONS);

    const struct origin *origin = loader_site_key(loader, "AccountingStorageEnforce");
    keys_check_rules(loader->problems, origin,
                     "associations,limits,qos,safe,all,none,limit,0,1,2,no,yes,true,nojobs,nosteps");
    if (asked & ENFORCE_NO_RECORDS)
        problem_unsupported(loader->problems, origin, "",
                            "Berth does not act on nojobs or nosteps: every job and step is recorded");
    if (asked & ENFORCE_ALL)
        problem_unenforced(loader->problems, origin, "AccountingStorageEnforce",
                           "all includes wckeys, and a job may name any key; safe,qos is the rest of it");
}

static void settle_accounts(struct loader *loader, struct settings *settings)
{
    settings->uses_slurmdbd = strstr(settings->storage_type, "slurmdbd") != NULL;
    settle_enforcement(loader, &settings->enforce);
    check_words(loader, "PrologFlags", "Alloc,Contain,Serial,ForceRequeueOnFail,DeferBatch,NoHold,X11", "RunInJob");
    check_words(loader, "ReconfigFlags", "KeepPartInfo,KeepPartState,KeepPowerSaveSettings", "KeepNodeStateFuture");
    check_words(loader, "JobAcctGatherParams", "OverMemoryKill,NoOverMemoryKill,DisableGPUAcct,no_file_cache",
                "NoShared,UsePss");
    keys_check_private_data(loader->problems, settings->origins);
}

static void check_exit_codes(struct loader *loader, const char *key)
{
    SCOPED(numbers, codes);
    const struct origin *origin = loader_site_key(loader, key);
    if (origin && *origin->text && !ranges_parse(origin->text, UINT8_MAX, &codes))
        problem_error(loader->problems, origin, "write exit codes such as 1-9,18", "the value is not valid");
}

static uint32_t read_parameter(const struct loader *loader, const char *word, uint32_t if_not_set)
{
    uint64_t asked;
    if (loader_scheduler_parameter(loader, word, UINT32_MAX, &asked) && asked)
        return (uint32_t)asked;
    return if_not_set;
}

void policy_settle(struct loader *loader)
{
    struct settings *settings = &loader->cluster->settings;
    settle_priority(loader, settings);
    settle_preemption(loader, settings);
    settle_accounts(loader, settings);
    check_exit_codes(loader, "RequeueExit");
    check_exit_codes(loader, "RequeueExitHold");
    /* The site can ask for a shorter plan, but not for one that would slow every pass. */
    settings->plan_depth = MIN(DEFAULT_PLAN_DEPTH, MIN(read_parameter(loader, "bf_max_job_test=", UINT32_MAX),
                                                       read_parameter(loader, "bf_max_job_part=", UINT32_MAX)));
    settings->max_array_tasks = read_parameter(loader, "max_array_tasks=", UNLIMITED);
    settings->max_script_size = read_parameter(loader, "max_script_size=", UNLIMITED);
    settings->plan_resolution_s = read_parameter(loader, "bf_resolution=", 60);
}
