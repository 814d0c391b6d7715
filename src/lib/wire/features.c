#include "lib/wire/features.h"

#include "lib/model/gres.h"

// clang-format off
static char *const own[] = {
    FEATURE_CORE_SPEC,
    FEATURE_CRON,
    FEATURE_EARLY_STEP,
    FEATURE_EMULATED_WORK,
    FEATURE_FLAG_BITS,
    FEATURE_GPU_LIMITS,
    FEATURE_GPU_PARTS,
    FEATURE_HETEROGENEOUS,
    FEATURE_HET_STEPS,
    FEATURE_IMEX,
    FEATURE_LIVE_CHANGES,
    FEATURE_NAMED_CONTAINERS,
    FEATURE_NODE_CHOICES,
    FEATURE_OVER_MEMORY_KILL,
    FEATURE_PAM_SESSION,
    FEATURE_PRIVATE_DIRS,
    FEATURE_REBOOT,
    FEATURE_SERIAL_HOOKS,
    FEATURE_SRUN_EXTRAS,
    FEATURE_VSIZE,
    FEATURE_X11,
};
// clang-format on

struct features features_own(void)
{
    return (struct features){.names = own, .count = COUNT(own)};
}

bool features_have(struct features offered, const char *name)
{
    for (size_t i = 0; i < offered.count; i++)
        if (streq(offered.names[i], name))
            return true;
    return false;
}

static bool spec_has_flags(const JobSpec *spec)
{
    return spec && (spec->mail_type || spec->gres_flags);
}

static bool has_flag_bits(const Message *message)
{
    uint32_t flags = 0;
    switch (message->body_case) {
    case MESSAGE__BODY_SUBMIT:
        return spec_has_flags(message->submit->spec);
    case MESSAGE__BODY_CHANGE_JOBS:
        return spec_has_flags(message->change_jobs->values);
    case MESSAGE__BODY_ACCOUNT_LIST:
        for (size_t i = 0; message->account_list->accounts && i < message->account_list->accounts->n_qos; i++)
            flags |= message->account_list->accounts->qos[i]->flags;
        return flags != 0;
    case MESSAGE__BODY_RESERVATIONS:
        for (size_t i = 0; i < message->reservations->n_list; i++)
            flags |= message->reservations->list[i]->flags;
        return flags != 0;
    default:
        return false;
    }
}

static const Launch *launch_in(const Message *message)
{
    bool is_launch = message->body_case == MESSAGE__BODY_ORDER && message->order->kind_case == ORDER__KIND_LAUNCH;
    return is_launch ? message->order->launch : NULL;
}

static const Container *container_in(const Message *message)
{
    const Launch *launch = launch_in(message);
    if (launch)
        return launch->allocation && launch->allocation->spec ? launch->allocation->spec->container : NULL;
    if (message->body_case == MESSAGE__BODY_SUBMIT)
        return message->submit->spec ? message->submit->spec->container : NULL;
    return message->body_case == MESSAGE__BODY_STEP_LAUNCH ? message->step_launch->container : NULL;
}

static bool needs_named_containers(const Container *container)
{
    return container &&
           (*container->name || *container->save || *container->unshare || container->entrypoint == CHOICE__YES);
}

static bool needs_live_changes(const Message *message)
{
    if (message->body_case == MESSAGE__BODY_CHANGE_PARTITION)
        return message->change_partition->verb != AMENDMENT__VERB__UPDATE;
    if (message->body_case == MESSAGE__BODY_ORDER)
        return message->order->kind_case == ORDER__KIND_NOTICE ||
               (message->order->kind_case == ORDER__KIND_STEP && message->order->step->n_job_variables);
    if (message->body_case != MESSAGE__BODY_CHANGE_JOBS)
        return false;
    const ChangeJobs *change = message->change_jobs;
    return change->end_time || change->cpus_in_all || change->resets_age || change->special_exit;
}

static bool makes_node_choices(const Message *message)
{
    const JobSpec *spec = message->body_case == MESSAGE__BODY_SUBMIT ? message->submit->spec : NULL;
    return spec && (*spec->node_counts || *spec->batch_features || spec->spread_segments || spec->consolidate_segments);
}

static bool is_about_components(const Message *message)
{
    const Launch *launch = launch_in(message);
    if (launch)
        return launch->allocation && launch->allocation->job && launch->allocation->job->het_id;
    if (message->body_case == MESSAGE__BODY_SUBMIT)
        return message->submit->n_components > 0;
    const JobFilter *filter = message->body_case == MESSAGE__BODY_CHANGE_JOBS ? message->change_jobs->filter : NULL;
    for (size_t i = 0; filter && i < filter->n_jobs; i++)
        if (filter->jobs[i]->component_case)
            return true;
    return false;
}

static bool needs_srun_extras(const Message *message)
{
    switch (message->body_case) {
    case MESSAGE__BODY_STEP_CREATE:
        return message->step_create->port_count != 0;
    case MESSAGE__BODY_STEP_LAUNCH:
        return message->step_launch->waits_for_children;
    case MESSAGE__BODY_FILE_HEADER:
        return *message->file_header->library_folder;
    default:
        return message->body_case == MESSAGE__BODY_INPUT_RANK;
    }
}

static bool is_about_x11(const Message *message)
{
    if (message->body_case != MESSAGE__BODY_SUBMIT)
        return message->body_case == MESSAGE__BODY_X11_OFFER;
    for (size_t i = 0; i < message->submit->n_components; i++)
        if (message->submit->components[i]->x11)
            return true;
    return message->submit->spec && message->submit->spec->x11;
}

static bool spec_needs_gpu_parts(const JobSpec *spec)
{
    return spec && (*spec->gpu_share || spec_asks_gpu_part(spec));
}

static bool needs_gpu_parts(const Message *message)
{
    switch (message->body_case) {
    case MESSAGE__BODY_SUBMIT:
        for (size_t i = 0; i < message->submit->n_components; i++)
            if (spec_needs_gpu_parts(message->submit->components[i]))
                return true;
        return spec_needs_gpu_parts(message->submit->spec);
    case MESSAGE__BODY_HET_STEP_CREATE:
        for (size_t i = 0; i < message->het_step_create->n_parts; i++)
            if (spec_needs_gpu_parts(message->het_step_create->parts[i]->spec))
                return true;
        return false;
    default:
        return message->body_case == MESSAGE__BODY_STEP_CREATE && spec_needs_gpu_parts(message->step_create->spec);
    }
}

static bool is_emulated_work(const Message *message)
{
    if (message->body_case == MESSAGE__BODY_CHANGE_GPUS)
        return message->change_gpus->xid != 0;
    return message->body_case == MESSAGE__BODY_EMULATED_LOAD || message->body_case == MESSAGE__BODY_EMULATED_XID;
}

static bool rests_on_gpu_limits(const Launch *launch)
{
    for (size_t i = 0; launch->confinement && i < launch->n_gpu_limits; i++)
        if (launch->gpu_limits[i] >= GPU_LIMIT__dmem)
            return true;
    return false;
}

static void list_needs_of_launch(const Launch *launch, struct words *needed)
{
    if (launch->over_memory_kill)
        VEC_PUSH(needed, FEATURE_OVER_MEMORY_KILL);
    if (launch->serial_hooks)
        VEC_PUSH(needed, FEATURE_SERIAL_HOOKS);
    if (launch->vsize_percent)
        VEC_PUSH(needed, FEATURE_VSIZE);
    if (launch->uses_pam)
        VEC_PUSH(needed, FEATURE_PAM_SESSION);
    if (launch->job_namespace)
        VEC_PUSH(needed, FEATURE_PRIVATE_DIRS);
    if (launch->imex_channel_count)
        VEC_PUSH(needed, FEATURE_IMEX);
    if (rests_on_gpu_limits(launch))
        VEC_PUSH(needed, FEATURE_GPU_LIMITS);
}

void features_list_needed(const Message *message, struct words *needed)
{
    const Launch *launch = launch_in(message);
    if (message->body_case == MESSAGE__BODY_STEP_LAUNCH && message->step_launch->world)
        VEC_PUSH(needed, FEATURE_HET_STEPS);
    if (needs_srun_extras(message))
        VEC_PUSH(needed, FEATURE_SRUN_EXTRAS);
    if (message->body_case == MESSAGE__BODY_SUBMIT && message->submit->spec && message->submit->spec->specialized_case)
        VEC_PUSH(needed, FEATURE_CORE_SPEC);
    if (message->body_case == MESSAGE__BODY_SUBMIT && message->submit->spec && *message->submit->spec->cron)
        VEC_PUSH(needed, FEATURE_CRON);
    if (has_flag_bits(message))
        VEC_PUSH(needed, FEATURE_FLAG_BITS);
    if (needs_live_changes(message))
        VEC_PUSH(needed, FEATURE_LIVE_CHANGES);
    if (makes_node_choices(message))
        VEC_PUSH(needed, FEATURE_NODE_CHOICES);
    if (is_about_components(message))
        VEC_PUSH(needed, FEATURE_HETEROGENEOUS);
    if (needs_named_containers(container_in(message)))
        VEC_PUSH(needed, FEATURE_NAMED_CONTAINERS);
    if (message->body_case == MESSAGE__BODY_SUBMIT && message->submit->spec && message->submit->spec->reboot)
        VEC_PUSH(needed, FEATURE_REBOOT);
    if (is_about_x11(message))
        VEC_PUSH(needed, FEATURE_X11);
    if (needs_gpu_parts(message))
        VEC_PUSH(needed, FEATURE_GPU_PARTS);
    if (is_emulated_work(message))
        VEC_PUSH(needed, FEATURE_EMULATED_WORK);
    if (launch)
        list_needs_of_launch(launch, needed);
}

const char *features_find_lack(const Message *message, struct features offered)
{
    for (size_t i = 0; i < message->n_needs; i++)
        if (!features_have(offered, message->needs[i]))
            return message->needs[i];
    return NULL;
}

bool features_check(const Message *message, const char *receiver, struct error *err)
{
    const char *lack = features_find_lack(message, features_own());
    if (!lack)
        return true;
    return REFUSE(err, ERR_NEWER_RELEASE_NEEDED, "%s runs Berth " BERTH_VERSION ", which lacks \"%.64s\"; upgrade it",
                  receiver, lack);
}
