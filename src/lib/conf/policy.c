/* The keys for priorities, preemption and accounts. */
#include "lib/base/ranges.h"
#include "lib/conf/loader.h"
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

void preempt_mode_check(struct loader *loader, const struct origin *entry)
{
    enum preempt_mode mode;
    if (!entry || !*entry->text)
        return;
    if (!preempt_mode_parse(entry->text, &mode))
        problem_error(loader->problems, entry, "write OFF, CANCEL, REQUEUE or SUSPEND", "the value is not valid");
    else if (list_count(entry->text) > (size_t)(mode != PREEMPT_OFF) + (mode == PREEMPT_SUSPEND) &&
             !strcaseeq(entry->text, "OFF"))
        problem_warning(loader->problems, entry, "",
                        "Berth does not act on GANG, WITHIN or PRIORITY: jobs never take turns, and equals never "
                        "preempt each other");
}

/* `done` are acted on, and `not_done` are only known. */
static void check_words(struct loader *loader, const char *key, const char *done, const char *not_done)
{
    SCOPED(words, words);
    const struct origin *origin = origin_find(loader->cluster->settings.origins, key);
    text_split(loader->arena, origin ? origin->text : "", ",", &words);
    VEC_EACH (word, &words) {
        if (list_has_ignoring_case(not_done, *word))
            problem_warning(loader->problems, origin, "", "Berth does not act on %s", *word);
        else if (!list_has_ignoring_case(done, *word))
            problem_warning(loader->problems, origin, arena_printf(loader->arena, "it knows %s", done),
                            "Berth does not know %s, and does not act on it", *word);
    }
}

void check_rule_words(struct loader *loader, const struct origin *entry, const char *known)
{
    SCOPED(words, words);
    if (!entry)
        return;
    text_split(loader->arena, entry->text, ",", &words);
    VEC_EACH (word, &words)
        if (!list_has_ignoring_case(known, *word))
            problem_unenforced(loader->problems, entry, entry->key,
                               arena_printf(loader->arena, "%s is not enforced; it knows %s", *word, known));
}

void check_private_data(struct loader *loader, const struct origin *origins)
{
    SCOPED(buf, known);
    keywords_list(&known, &private_data_words);
    check_rule_words(loader, origin_find(origins, "PrivateData"), known.data);
}

static void settle_priority(struct loader *loader, struct settings *settings)
{
    struct priority_rules *rules = &settings->priority;
    rules->multifactor = strstr(rules->type, "multifactor");
    rules->by_gpu_time = true;
    for (const struct origin *origin = settings->origins; origin; origin = origin->earlier)
        rules->by_gpu_time &= !text_after(origin->key, "PriorityWeight") && !streq(origin->key, "PriorityType");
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
    preempt_mode_check(loader, origin_find(settings->origins, "PreemptMode"));
    if (!streq(rules->exempt_text, "-1") && !parse_seconds(rules->exempt_text, &rules->exempt_s))
        problem_error(loader->problems, origin_find(settings->origins, "PreemptExemptTime"),
                      "write minutes, MM:SS, HH:MM:SS or -1", "the value is not valid");
    check_words(loader, "PreemptParameters", "send_user_signal,youngest_first,strict_order",
                "reclaim_licenses,suspend_grace_time");
}

static bool enforces(const struct settings *settings, const char *words)
{
    SCOPED(arena, arena);
    SCOPED(words, given);
    text_split(&arena, settings->enforce.text, ",", &given);
    VEC_EACH (word, &given)
        if (list_has_ignoring_case(words, *word))
            return true;
    return false;
}

static void settle_accounts(struct loader *loader, struct settings *settings)
{
    struct enforcement *enforce = &settings->enforce;
    enforce->safe = enforces(settings, "safe,all");
    enforce->limits = enforce->safe || enforces(settings, "limits,limit,2");
    enforce->qos = enforces(settings, "qos,all");
    enforce->associations = enforce->limits || enforce->qos || enforces(settings, "associations,wckeys,1,yes,true");
    check_rule_words(loader, origin_find(settings->origins, "AccountingStorageEnforce"),
                     "associations,limits,qos,safe,all,none,limit,0,1,2,no,yes,true,nojobs,nosteps");
    if (enforces(settings, "nojobs,nosteps"))
        problem_warning(loader->problems, origin_find(settings->origins, "AccountingStorageEnforce"), "",
                        "Berth does not act on nojobs or nosteps: every job and step is recorded");
    if (list_has_ignoring_case(origin_text(settings->origins, "AccountingStorageEnforce"), "all"))
        problem_unenforced(loader->problems, origin_find(settings->origins, "AccountingStorageEnforce"),
                           "AccountingStorageEnforce",
                           "all includes wckeys, and a job may name any key; safe,qos is the rest of it");
    check_words(loader, "PrologFlags", "Alloc,Contain,Serial,ForceRequeueOnFail,DeferBatch,NoHold,X11", "RunInJob");
    check_words(loader, "ReconfigFlags", "KeepPartInfo,KeepPartState,KeepPowerSaveSettings", "KeepNodeStateFuture");
    check_words(loader, "JobAcctGatherParams", "OverMemoryKill,NoOverMemoryKill,DisableGPUAcct,no_file_cache",
                "NoShared,UsePss");
    check_private_data(loader, settings->origins);
}

static void check_exit_codes(struct loader *loader, const char *key)
{
    SCOPED(numbers, codes);
    const struct origin *origin = origin_find(loader->cluster->settings.origins, key);
    if (origin && *origin->text && !ranges_parse(origin->text, UINT8_MAX, &codes))
        problem_error(loader->problems, origin, "write exit codes such as 1-9,18", "the value is not valid");
}

static uint32_t read_parameter(const struct settings *settings, const char *key, uint32_t usual)
{
    const char *at = strcasestr(settings->scheduler_parameters, key);
    const char *value = at ? at + strlen(key) : "";
    uint64_t asked;
    return scan_number(&value, UINT32_MAX, &asked) && asked ? (uint32_t)asked : usual;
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
    settings->plan_depth = MIN(DEFAULT_PLAN_DEPTH, MIN(read_parameter(settings, "bf_max_job_test=", UINT32_MAX),
                                                       read_parameter(settings, "bf_max_job_part=", UINT32_MAX)));
    settings->max_array_tasks = read_parameter(settings, "max_array_tasks=", UNLIMITED);
    settings->max_script_size = read_parameter(settings, "max_script_size=", UNLIMITED);
    settings->plan_resolution_s = read_parameter(settings, "bf_resolution=", 60);
}
