#include "daemon/controller/admin/update_partition.h"

#include "daemon/controller/config/in_place.h"
#include "daemon/controller/config/partition_accounts.h"
#include "daemon/controller/config/rebuild.h"
#include "daemon/controller/config/replace.h"
#include "daemon/controller/config/reshape.h"
#include "daemon/controller/tables/amendments.h"
#include "daemon/controller/tables/jobs.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/conf/amend.h"
#include "lib/conf/partition_changes.h"

enum { MAX_PARTITIONS = 4096, LONGEST_NAME = 128, MAX_SETTINGS = 128, LARGEST_CHANGE = 1 << 20 };

/* It must be fit to stand in a list, and in slurm.conf. */
static bool is_good_name(const char *name)
{
    for (const char *at = name; *at; at++)
        if (*at <= ' ' || *at > '~' || strchr(",=#\"'\\", *at))
            return false;
    return *name && strlen(name) <= LONGEST_NAME && !strcaseeq(name, "DEFAULT");
}

bool validate_change_partition(const struct call *call)
{
    const Amendment *amendment = call->message->change_partition;
    const struct cluster *cluster = call->controller->cluster;
    bool exists = *amendment->name && cluster_find_partition(cluster, amendment->name);
    if (amendment->n_settings > MAX_SETTINGS || amendment__get_packed_size(amendment) > LARGEST_CHANGE)
        return REFUSE(call->err, ERR_TOO_LONG, "a change can have %d keys, and 1 MiB", MAX_SETTINGS);
    if (amendment->verb == AMENDMENT__VERB__UPDATE || amendment->verb == AMENDMENT__VERB__DELETE)
        return exists || FAIL_CODE(call->err, ERR_INVALID_PARTITION);
    if (amendment->verb != AMENDMENT__VERB__CREATE)
        return FAIL_CODE(call->err, ERR_UNKNOWN_REQUEST);
    if (exists)
        return REFUSE(call->err, ERR_INVALID_PARTITION, "there is a partition %s already", amendment->name);
    if (!is_good_name(amendment->name))
        return REFUSE(call->err, ERR_INVALID_PARTITION,
                      "a name has up to %d characters, with no space, comma, quote, = or #, and is not DEFAULT",
                      LONGEST_NAME);
    if (cluster->partitions.count >= MAX_PARTITIONS)
        return REFUSE(call->err, ERR_TOO_LONG, "a cluster can have %d partitions", MAX_PARTITIONS);
    return true;
}

static bool update(struct controller *controller, const Amendment *amendment, struct problems *problems)
{
    struct partition *partition = cluster_find_partition(controller->cluster, amendment->name);
    struct partition before = *partition;
    if (!conf_amend_partition(controller->cluster, partition, amendment, true, problems))
        return false;
    scheduler_follow_partition(controller, partition, &before);
    return true;
}

static bool create(struct controller *controller, const Amendment *amendment, struct problems *problems)
{
    struct partition draft;
    if (!conf_draft_partition(controller->cluster, &draft, amendment, true, problems))
        return false;
    scheduler_take_down(controller);
    conf_add_partition(controller->cluster, &draft);
    scheduler_set_up(controller);
    return true;
}

static bool set_keys(const struct call *call, const Amendment *amendment)
{
    struct controller *controller = call->controller;
    SCOPED(problems, problems);
    SCOPED(buf, notes);
    for (size_t i = 0; i < amendment->n_settings; i++)
        if (!accounts_check_setting(controller, amendment->settings[i], call->err))
            return false;
    bool is_new = amendment->verb == AMENDMENT__VERB__CREATE;
    if (!(is_new ? create(controller, amendment, &problems) : update(controller, amendment, &problems)))
        return problems_refuse(&problems, call->err);
    amendment_keep(controller, true, amendment);
    problems_format(&notes, &problems);
    call_done_when_reshaped(call, buf_text(&notes));
    return true;
}

static bool is_unused(const struct controller *controller, const char *name, struct error *err)
{
    static const char *const refusal = "Partition is in use";
    SCOPED(job_set, jobs);
    jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs) {
        const Job *record = (*job)->record;
        const JobSpec *spec = (*job)->spec->record;
        if (!job_is_over(record) &&
            list_has(record->requeue_next ? spec->partition : job_partition(record, spec), name))
            return FAIL_HINTED(err, refusal, "job %u is in it; `squeue -p %s` lists them all", record->id, name);
    }
    const Reservations *reservations = reservations_all(controller);
    for (size_t i = 0; i < reservations->n_list; i++)
        if (streq(reservations->list[i]->partition, name))
            return FAIL_HINTED(err, refusal, "the reservation %s is in it", reservations->list[i]->name);
    return true;
}

static bool delete_partition(const struct call *call, struct partition *partition)
{
    struct controller *controller = call->controller;
    if (!is_unused(controller, partition->name, call->err))
        return false;
    scheduler_take_down(controller);
    conf_delete_partition(controller->cluster, partition);
    scheduler_set_up(controller);
    amendment_keep(controller, true, call->message->change_partition);
    call_done(call, "");
    return true;
}

bool handle_change_partition(const struct call *call)
{
    const Amendment *typed = call->message->change_partition;
    struct partition *partition = cluster_find_partition(call->controller->cluster, typed->name);
    if (typed->verb == AMENDMENT__VERB__DELETE)
        return delete_partition(call, partition);
    Amendment *amendment = partition_change_spell_out(call->controller->cluster, partition, typed, call->err);
    bool ok = amendment && set_keys(call, amendment);
    record_free(amendment);
    return ok;
}
