/* Whether a spec may be queued, and in which shapes. */
#include "controller/internal.h"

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

bool spec_shape(struct controller *controller, struct spec *spec, struct error *err)
{
    if (spec->shaped)
        return spec->shapes.count || FAIL(err, NO_SUCH_NODES);
    SCOPED(arena, arena);
    SCOPED(words, names);
    struct error later;
    text_split(&arena, spec->record->partition, ",", &names);
    error_set(err, "Invalid partition name specified");
    VEC_EACH (name, &names) {
        const struct partition *partition = cluster_find_partition(controller->cluster, *name);
        struct shape *shape =
            partition ? sched_get_shape(controller->sched, partition, spec->record, name == names.items ? err : &later)
                      : NULL;
        if (shape)
            VEC_PUSH(&spec->shapes, shape);
    }
    spec->shaped = true;
    return spec->shapes.count;
}

bool spec_try(struct controller *controller, const JobSpec *spec, struct error *err)
{
    SCOPED(arena, arena);
    const char *name = arena_copy(&arena, spec->partition, strcspn(spec->partition, ","));
    const struct partition *partition = cluster_find_partition(controller->cluster, name);
    struct shape *shape = partition ? sched_get_shape(controller->sched, partition, spec, err) : NULL;
    if (shape)
        sched_put_shape(controller->sched, shape);
    return partition ? shape != NULL : FAIL(err, "there is no partition %s", name);
}

static bool is_in_groups(const struct controller *controller, const JobSpec *spec, const char *groups)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    const struct controller_io *io = controller->io;
    if (!*groups || strcaseeq(groups, "ALL") || spec->uid == 0 || controller->cluster->emulated)
        return true;
    text_split(&arena, groups, ",", &names);
    VEC_EACH (name, &names)
        if (io->is_in_group(io->context, spec->uid, spec->gid, *name))
            return true;
    return false;
}

static bool may_use(const struct controller *controller, const JobSpec *spec, const struct partition *partition,
                    struct error *err)
{
    if (partition->root_only && spec->uid != 0)
        return REFUSE(err, ACCESS_DENIED, "partition %s is for root only (RootOnly)", partition->name);
    if (partition->no_root_jobs && spec->uid == 0 && !controller->cluster->emulated)
        return REFUSE(err, ACCESS_DENIED, "root cannot run jobs in partition %s (DisableRootJobs)", partition->name);
    return is_in_groups(controller, spec, partition->allow_groups) ||
           REFUSE(err, "User's group not permitted to use this partition", "partition %s is for the groups %s",
                  partition->name, partition->allow_groups);
}

bool partition_admits(const struct controller *controller, const JobSpec *spec, const struct partition *partition,
                      struct error *err)
{
    return may_use(controller, spec, partition, err) &&
           (!list_has("DRAIN,INACTIVE", partition->state) ||
            REFUSE(err, "Required partition not available (inactive or drain)", "partition %s is in state %s",
                   partition->name, partition->state));
}

/* Rewrites the spec's list of partitions to those that will take the job. */
static bool choose_partitions(const struct controller *controller, JobSpec *spec, struct error *err)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    SCOPED(buf, chosen);
    text_split(&arena, spec->partition, ",", &names);
    if (!names.count)
        VEC_PUSH(&names, "");
    VEC_EACH (name, &names) {
        const struct partition *partition = cluster_find_partition(controller->cluster, *name);
        if (!partition) {
            error_set(err, **name ? "Invalid partition name specified"
                                  : "No partition specified or system default partition not set");
            if (**name)
                error_lead(err, "invalid partition specified: %s", *name);
            hint_partitions(controller->cluster, err);
            return false;
        }
        if (partition_admits(controller, spec, partition, err) && !list_has(buf_text(&chosen), partition->name)) {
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
    const struct partition *partition = shape->demand.partition;
    buf_printf(out, "partition %s ", partition->name);
    if (shape->barred == REASON__PartitionTimeLimit) {
        buf_puts(out, "allows a time limit of at most ");
        format_minutes(out, partition->max_time_min, SPAN_FULL);
    } else if (shape->barred != REASON__PartitionNodeLimit) {
        buf_printf(out, "is in state %s", partition->state);
    } else if (shape->smallest.count > partition->max_nodes) {
        buf_printf(out, "allows a job at most %u nodes", partition->max_nodes);
    } else {
        buf_printf(out, "takes only jobs of at least %u nodes", partition->min_nodes);
    }
}

Reason spec_bar(const struct spec *spec)
{
    VEC_EACH (shape, &spec->shapes)
        if ((*shape)->barred == REASON__None)
            return REASON__None;
    return spec->shapes.count ? spec->shapes.items[0]->barred : REASON__None;
}

void spec_describe_bar(const struct spec *spec, struct buf *out)
{
    if (spec_bar(spec) != REASON__None)
        describe_bar(spec->shapes.items[0], out);
}

int64_t spec_last_start(const JobSpec *spec)
{
    uint32_t needed = spec->time_min_min ? spec->time_min_min : spec->time_limit_min;
    return spec->deadline ? spec->deadline - (needed == UNLIMITED ? 0 : (int64_t)needed * 60) : NEVER;
}

static bool keeps_limits(const struct controller *controller, const struct spec *spec, struct error *err)
{
    const char *rule = controller->cluster->settings.enforce_limits;
    const struct shape *over = NULL;
    size_t within = 0;
    VEC_EACH (shape, &spec->shapes) {
        if ((*shape)->barred != REASON__PartitionTimeLimit && (*shape)->barred != REASON__PartitionNodeLimit)
            within++;
        else if (!over)
            over = *shape;
    }
    if (!over || streq(rule, "NO") || (streq(rule, "ANY") && within))
        return true;
    SCOPED(buf, why);
    describe_bar(over, &why);
    return REFUSE(err, over->barred == REASON__PartitionTimeLimit ? BAD_TIME_LIMIT : BAD_NODE_COUNT, "%s", why.data);
}

bool spec_admit(struct controller *controller, struct spec *spec, struct error *err)
{
    const JobSpec *record = spec->record;
    if (!choose_partitions(controller, spec->record, err))
        return false;
    if (*record->reservation)
        return REFUSE(err, "Requested reservation is invalid", "this cluster has no reservations");
    if (record->time_limit_min && record->time_min_min > record->time_limit_min)
        return REFUSE(err, "Invalid time-min specification (exceeds job's time or other limits)",
                      "--time-min is longer than --time");
    return spec_shape(controller, spec, err) && keeps_limits(controller, spec, err);
}

static uint64_t asked_memory(const Job *record, const struct placement *smallest)
{
    uint64_t share = 0;
    VEC_EACH (part, smallest)
        share += part->mem_mb;
    if (record->mem_basis == MEMORY_BASIS__PER_CPU)
        return record->mem_mb * record->asked_cpus;
    return share;
}

void job_apply_spec(Job *record, const struct spec *spec)
{
    const struct shape *shape = spec->shapes.items[0];
    const struct request *request = &shape->demand.request;
    uint64_t tasks = 0, gpus = request->job_gpus.count;
    VEC_EACH (part, &shape->smallest) {
        tasks += part->tasks;
        gpus += request_gpus_on_node(request, part->tasks);
    }
    uint64_t cpus = request->overcommit ? shape->smallest.count : tasks * request->cpus_per_task;
    record->asked_nodes = (uint32_t)shape->smallest.count;
    record->asked_tasks = (uint32_t)tasks;
    record->asked_gpus = (uint32_t)gpus;
    record->asked_cpus =
        (uint32_t)MAX(cpus, MAX(gpus * request->cpus_per_gpu, shape->smallest.count * request->min_cpus));
    record->mem_basis = request->mem_basis;
    record->mem_mb = request->mem_mb;
    record->asked_mem_mb = asked_memory(record, &shape->smallest);
    record->time_limit_min = request->time_limit_min;
}
