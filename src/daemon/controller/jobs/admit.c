#include "daemon/controller/jobs/admit.h"

#include "daemon/controller/jobs/batch_host.h"
#include "daemon/controller/jobs/entry.h"
#include "daemon/controller/jobs/launch_rules.h"
#include "daemon/controller/jobs/magnets.h"
#include "daemon/controller/jobs/qos_choices.h"
#include "daemon/controller/jobs/stale_shapes.h"
#include "daemon/controller/tables/cohorts.h"
#include "daemon/controller/tables/reservations.h"
#include "lib/model/tenancy.h"
#include "lib/policy/admission.h"
#include "lib/sched/sched.h"

static void hint_partitions(const struct cluster *cluster, struct error *err)
{
    SCOPED(buf, names);
    VEC_EACH (partition, &cluster->partitions) {
        if (!partition->hidden) {
            buf_separate(&names, ", ");
            buf_puts(&names, partition->name);
        }
    }
    error_hint(err, "the partitions are: %s", text_or(buf_text(&names), "none"));
}

/* For one of the spec's QOS, in one of its partitions. */
static void add_shape(struct controller *controller, struct spec *spec, const char *qos,
                      const struct partition *partition, struct error *refusal)
{
    JobSpec choice = spec_under_qos(spec->record, qos);
    Reason reason = policy_admits(controller->policy, &choice, partition, refusal);
    if (spec->shut_out == REASON__None)
        spec->shut_out = reason;

    struct shape *shape =
        reason == REASON__None ? sched_get_shape(controller->sched, partition, &choice, refusal) : NULL;
    cohort_note_verdict(spec->cohort,
                        (struct verdict){partition, qos, reason, shape ? shape_assoc_policy(shape) : NULL});
    if (shape)
        VEC_PUSH(&spec->shapes, shape);
}

bool spec_shape(struct controller *controller, struct spec *spec, struct error *err)
{
    spec_shed_stale_shapes(controller, spec);
    if (spec->cohort)
        return spec->shapes.count || FAIL_CODE(err, ERR_NODE_CONFIG_UNAVAILABLE);
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(words, qos);
    struct error later;
    qos_choices_list(controller, spec->record, &arena, &qos);
    text_split(&arena, spec->record->partition, ",", &names);
    error_set_code(err, ERR_INVALID_PARTITION);
    spec->cohort = cohort_join(controller, spec->record);
    VEC_EACH (name, &names) {
        const struct partition *partition = cluster_find_partition(controller->cluster, *name);
        for (size_t i = 0; partition && i < qos.count; i++)
            add_shape(controller, spec, qos.items[i], partition, name == names.items && !i ? err : &later);
    }
    spec_find_magnets(controller, spec);
    return spec->shapes.count > 0;
}

bool spec_try(struct controller *controller, const JobSpec *spec, struct error *err)
{
    SCOPED(arena, arena);
    const char *name = arena_copy(&arena, spec->partition, strcspn(spec->partition, ","));
    const struct partition *partition = cluster_find_partition(controller->cluster, name);
    if (!partition)
        return FAIL(err, "there is no partition %s", name);
    struct shape *shape = sched_get_shape(controller->sched, partition, spec, err);
    if (!shape)
        return false;
    sched_put_shape(controller->sched, shape);
    return true;
}

static bool is_in_groups(const struct controller *controller, const JobSpec *spec, const char *groups)
{
    if (!*groups || strcaseeq(groups, "ALL"))
        return true;
    if (spec->uid == 0 || controller->cluster->emulated)
        return true;
    return user_cache_is_in_any(controller->users, spec->uid, spec->gid, groups);
}

static bool may_use(const struct controller *controller, const JobSpec *spec, const struct partition *partition,
                    struct error *err)
{
    if (partition->root_only && spec->uid != 0)
        return REFUSE(err, ERR_ACCESS_DENIED, "partition %s is for root only (RootOnly)", partition->name);
    if (partition->no_root_jobs && spec->uid == 0 && !controller->cluster->emulated)
        return REFUSE(err, ERR_ACCESS_DENIED, "root cannot run jobs in partition %s (DisableRootJobs)",
                      partition->name);
    if (!is_in_groups(controller, spec, partition->allow_groups))
        return FAIL_HINTED(err, "User's group not permitted to use this partition", "partition %s is for the groups %s",
                           partition->name, partition->allow_groups);
    if (partition->needs_reservation && !*spec->reservation)
        return REFUSE(err, ERR_ACCESS_DENIED, "partition %s takes only jobs with a --reservation (ReqResv)",
                      partition->name);
    return partition_takes_machine(controller, partition, spec, err) &&
           qos_choices_are_admitted(controller, spec, partition, err);
}

bool partition_admits(const struct controller *controller, const JobSpec *spec, const struct partition *partition,
                      struct error *err)
{
    if (!may_use(controller, spec, partition, err))
        return false;
    if (partition->state == PARTITION_DRAIN || partition->state == PARTITION_INACTIVE)
        return FAIL_HINTED(err, "Required partition not available (inactive or drain)", "partition %s is in state %s",
                           partition->name, keyword_name(&partition_state_words, partition->state));
    return true;
}

static void list_partitions(const struct controller *controller, const JobSpec *spec, struct arena *arena,
                            struct words *names)
{
    text_split(arena, spec->partition, ",", names);
    if (!names->count) {
        const Reservation *reservation = reservation_find(controller, spec->reservation);
        VEC_PUSH(names, reservation ? reservation->partition : "");
    }
}

/* Rewrites the spec's list of partitions to those that will take the job. */
static bool choose_partitions(const struct controller *controller, JobSpec *spec, enum entry entry, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(buf, chosen);
    list_partitions(controller, spec, &arena, &names);
    VEC_EACH (name, &names) {
        const struct partition *partition = cluster_find_partition(controller->cluster, *name);
        if (entry == ENTERS_PARTITIONS)
            partition = partition_or_alternate(controller->cluster, partition, name);
        if (!partition) {
            error_set_code(err, **name ? ERR_INVALID_PARTITION : ERR_NO_DEFAULT_PARTITION);
            if (**name)
                error_lead(err, "invalid partition specified: %s", *name);
            hint_partitions(controller->cluster, err);
            return false;
        }
        bool is_taken = entry == ENTERS_PARTITIONS ? partition_admits(controller, spec, partition, err)
                                                   : may_use(controller, spec, partition, err);
        if (is_taken && !list_has(buf_text(&chosen), partition->name)) {
            buf_separate(&chosen, ",");
            buf_puts(&chosen, partition->name);
        }
    }
    if (chosen.size)
        record_set_text(&spec->partition, chosen.data);
    return chosen.size;
}

static void describe_bar(const struct shape *shape, struct buf *out)
{
    const struct partition *partition = shape_partition(shape);
    if (shape_bar(shape) == REASON__OverLimit) {
        buf_puts(out, "it cannot keep the limit ");
        limit_describe(out, shape_barring_limit(shape));
        return;
    }
    buf_printf(out, "partition %s ", partition->name);
    if (shape_bar(shape) == REASON__PartitionTimeLimit) {
        buf_puts(out, "allows a time limit of at most ");
        format_minutes(out, partition->max_time_min, SPAN_FULL);
    } else if (shape_bar(shape) == REASON__PartitionConfig && partition->max_cpus_per_socket) {
        buf_printf(out, "may have at most %u CPUs of a node (MaxCPUsPerNode)", partition->max_cpus_per_node);
    } else if (shape_bar(shape) == REASON__PartitionConfig) {
        buf_puts(out, "may have no CPUs of a socket (MaxCPUsPerSocket)");
    } else if (shape_bar(shape) != REASON__PartitionNodeLimit) {
        buf_printf(out, "is in state %s", keyword_name(&partition_state_words, partition->state));
    } else if (shape_smallest(shape)->nodes > partition->max_nodes) {
        buf_printf(out, "allows a job at most %u nodes", partition->max_nodes);
    } else {
        buf_printf(out, "takes only jobs of at least %u nodes", partition->min_nodes);
    }
}

Reason spec_bar(const struct spec *spec)
{
    VEC_EACH (shape, &spec->shapes)
        if (shape_bar(*shape) == REASON__None)
            return REASON__None;
    return spec->shapes.count ? shape_bar(spec->shapes.items[0]) : REASON__None;
}

void spec_describe_bar(const struct spec *spec, struct buf *out)
{
    if (spec_bar(spec) != REASON__None)
        describe_bar(spec->shapes.items[0], out);
}

/* The refusal under EnforcePartLimits, if it is a limit of the partition's that bars the shape; or ERR_OTHER. */
static enum error_code refusal_for(const struct shape *shape)
{
    switch (shape_bar(shape)) {
    case REASON__PartitionTimeLimit:
        return ERR_INVALID_TIME_LIMIT;
    case REASON__PartitionNodeLimit:
        return ERR_INVALID_NODE_COUNT;
    case REASON__PartitionConfig:
        return ERR_NODE_CONFIG_UNAVAILABLE;
    default:
        return ERR_OTHER;
    }
}

static bool keeps_limits(const struct controller *controller, const struct spec *spec, struct error *err)
{
    enum enforce_part_limits rule = controller->cluster->settings.enforce_limits;
    const struct shape *over = NULL;
    size_t within = 0;
    VEC_EACH (shape, &spec->shapes) {
        if (refusal_for(*shape) == ERR_OTHER)
            within++;
        else if (!over)
            over = *shape;
    }
    if (!over || rule == ENFORCE_IN_NONE || (rule == ENFORCE_IN_ANY && within))
        return true;
    SCOPED(buf, why);
    describe_bar(over, &why);
    return REFUSE(err, refusal_for(over), "%s", why.data);
}

bool refuse_for_limit(const struct limit *limit, const char *why, struct error *err)
{
    SCOPED(buf, described);
    limit_describe(&described, limit);
    error_set_code(err, limit->kind->measure == MEASURE_SUBMITTED ? ERR_SUBMIT_LIMIT : ERR_ACCOUNTING_POLICY);
    error_lead(err, "%s", limit->reason);
    error_hint(err, "%s the limit %s", why, described.data);
    return false;
}

static bool keeps_policy(const struct spec *spec, struct error *err)
{
    VEC_EACH (each, &spec->shapes) {
        bool is_checked = each == spec->shapes.items || *spec->record->qos_choices;
        const struct assoc_policy *rules = shape_assoc_policy(*each);
        if (is_checked && assoc_policy_has_flag(rules, QOS_REQUIRES_RESERVATION) && !shape_reservation(*each))
            return REFUSE(err, ERR_INVALID_QOS, "QOS %s takes only jobs with a --reservation", rules->qos->name);
    }

    const struct shape *shape = spec->shapes.items[0];
    if (spec_bar(spec) == REASON__OverLimit && shape_barring_limit(shape)->denies)
        return refuse_for_limit(shape_barring_limit(shape), "the job cannot keep", err);
    return true;
}

bool spec_has_quota(const struct controller *controller, const struct spec *spec, size_t count, struct error *err)
{
    VEC_EACH (shape, &spec->shapes) {
        const struct limit *limit = policy_submission_limit(controller->policy, shape_assoc_policy(*shape), count);
        if (limit)
            return refuse_for_limit(limit, "with those that wait or run, there would be more jobs than", err);
    }
    return true;
}

static bool may_use_reservation(const struct controller *controller, const JobSpec *spec, struct error *err)
{
    if (!*spec->reservation)
        return true;
    const Reservation *reservation = reservation_find(controller, spec->reservation);
    if (!reservation)
        return REFUSE(err, ERR_INVALID_RESERVATION, "there is no reservation %s; `scontrol show res` lists them",
                      spec->reservation);
    if (reservation->flags & RESERVATION_TIME_FLOAT)
        return FAIL_HINTED(err, "Access denied to requested reservation", "%s never begins (TIME_FLOAT)",
                           reservation->name);

    SCOPED(arena, arena);
    SCOPED(words, names);
    qos_choices_list(controller, spec, &arena, &names);
    VEC_EACH (name, &names) {
        JobSpec choice = spec_under_qos(spec, *name);
        if (!reservation_admits(controller, reservation, &choice))
            return FAIL_HINTED(err, "Access denied to requested reservation",
                               "`scontrol show res %s` says whom it is for", reservation->name);
    }
    return true;
}

void spec_ask_groups(const struct controller *controller, const JobSpec *spec, enum entry entry)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    const Reservation *reservation = reservation_find(controller, spec->reservation);
    list_partitions(controller, spec, &arena, &names);
    VEC_EACH (name, &names) {
        const struct partition *partition = cluster_find_partition(controller->cluster, *name);
        if (entry == ENTERS_PARTITIONS)
            partition = partition_or_alternate(controller->cluster, partition, name);
        if (partition)
            is_in_groups(controller, spec, partition->allow_groups);
    }
    if (reservation && *reservation->groups)
        user_cache_is_in_any(controller->users, spec->uid, spec->gid, reservation->groups);
}

const char *spec_ignored_option(const struct controller *controller, const JobSpec *spec)
{
    if (!spec->specialized_case || controller->cluster->settings.allows_core_spec)
        return "";
    if (spec->specialized_case == JOB_SPEC__SPECIALIZED_CORE_SPEC)
        return "Ignoring -S since it's not allowed by configuration (AllowSpecResourcesUsage = No)";
    return "Ignoring --thread-spec since it's not allowed by configuration (AllowSpecResourcesUsage = No)";
}

bool spec_admit(struct controller *controller, struct spec *spec, enum entry entry, struct error *err)
{
    SCOPED(arena, arena);
    JobSpec *record = spec->record;
    if (!launch_rules_admit(controller->cluster, record, err))
        return false;
    if (!controller->cluster->settings.allows_core_spec) {
        record->specialized_case = JOB_SPEC__SPECIALIZED__NOT_SET;
        record->core_spec = 0;
    }
    if (!qos_choices_read(controller, record, err) || !choose_partitions(controller, record, entry, err) ||
        !batch_host_check(record, err))
        return false;
    const char *first = arena_copy(&arena, record->partition, strcspn(record->partition, ","));
    policy_fill_defaults(controller->policy, record, cluster_find_partition(controller->cluster, first));
    if (record->time_limit_min && record->time_min_min > record->time_limit_min)
        return FAIL_HINTED(err, "Invalid time-min specification (exceeds job's time or other limits)",
                           "--time-min is longer than --time");
    return may_use_reservation(controller, record, err) && spec_shape(controller, spec, err) &&
           keeps_limits(controller, spec, err) && keeps_policy(spec, err);
}

void job_apply_spec(Job *record, const struct spec *spec)
{
    const struct shape *shape = spec->shapes.items[0];
    const struct request *request = shape_request(shape);
    SCOPED(tres_list, asked);
    shape_list_tres(shape, &asked);
    record->asked_tasks = shape_smallest(shape)->tasks;
    record->asked_nodes = shape_smallest(shape)->nodes;
    bool is_part = request->slices.sharing == SHARING_PART;
    record->asked_gpus = is_part ? 0 : (uint32_t)tres_get(&asked, "gres/gpu");
    record->asked_gpu_parts = is_part ? tres_get(&asked, "gres/gpu") : 0;
    record->asked_cpus = (uint32_t)tres_get(&asked, "cpu");
    record->asked_mem_mb = (uint64_t)tres_get(&asked, "mem");
    record->asked_billing = tres_get(&asked, "billing");
    record->association = shape_assoc_policy(shape)->member->record->id;
    record->qos_id = shape_assoc_policy(shape)->qos->id;
    record->mem_basis = request->mem_basis;
    record->mem_mb = request->mem_mb;
    record->cpus_per_task = request->cpus_per_task;
    record->time_limit_min = request->time_limit_min;
    job_set_tenancy(record, shape_partition(shape), request);
}
