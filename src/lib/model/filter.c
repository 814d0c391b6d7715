#include "lib/model/filter.h"

static bool names_component(const JobRef *ref, const Job *job)
{
    if (ref->component_case && (ref->id != job->het_id || ref->offset >= job->het_size))
        return false;
    uint32_t named = ref->component_case ? ref->id + ref->offset : ref->id;
    if (choice_or(ref->whole_het, !ref->component_case && ref->id == job->het_id))
        return named - job->het_id < job->het_size;
    return named == job->id;
}

bool job_ref_matches(const JobRef *ref, const Job *job)
{
    if (job->het_id || ref->component_case)
        return !ref->n_tasks && names_component(ref, job);
    if (!ref->n_tasks)
        return job->id == ref->id || job->array_id == ref->id;
    return job->array_id == ref->id &&
           bsearch(&job->array_task, ref->tasks, ref->n_tasks, sizeof(uint32_t), compare_u32);
}

static bool number_matches(const uint32_t *wanted, size_t count, uint32_t number)
{
    for (size_t i = 0; i < count; i++)
        if (wanted[i] == number)
            return true;
    return !count;
}

/* list_has() or list_has_ignoring_case(). */
typedef bool list_search(const char *list, const char *word);

static bool word_matches(list_search *has, const char *wanted, const char *word)
{
    return !*wanted || (*word && has(wanted, word));
}

/* `have` is a list too, whose entries may end in ":count". */
static bool list_matches(list_search *has, const char *wanted, const char *have)
{
    if (!*wanted)
        return true;
    SCOPED(arena, arena);
    SCOPED(words, entries);
    text_split(&arena, have, ",:", &entries);
    VEC_EACH (entry, &entries)
        if (has(wanted, *entry))
            return true;
    return false;
}

bool filter_has_node(const JobFilter *filter, const char *node)
{
    for (size_t i = 0; i < filter->n_nodes; i++)
        if (streq(node, filter->nodes[i]))
            return true;
    return !filter->n_nodes;
}

bool filter_has_node_of_step(const JobFilter *filter, const Step *step)
{
    for (size_t i = 0; i < step->n_node_allocs; i++)
        if (filter_has_node(filter, step->node_allocs[i]->node))
            return true;
    return !filter->n_nodes;
}

static bool nodes_match(const JobFilter *filter, const Job *job)
{
    for (size_t i = 0; i < job->n_node_allocs; i++)
        if (filter_has_node(filter, job->node_allocs[i]->node))
            return true;
    return !filter->n_nodes;
}

static bool nodes_given_back_match(const JobFilter *filter, const Job *job)
{
    for (size_t i = 0; i < job->n_given_back; i++)
        if (job->given_back[i]->node_alloc && filter_has_node(filter, job->given_back[i]->node_alloc->node))
            return true;
    return false;
}

bool filter_check_nodes(const JobFilter *filter, const struct cluster *cluster, struct error *err)
{
    for (size_t i = 0; i < filter->n_nodes; i++)
        if (cluster_find_node(cluster, filter->nodes[i]) < 0)
            return FAIL_AS(err, ERR_INVALID_NODE_NAME, "Invalid node name %s", filter->nodes[i]);
    return true;
}

bool filter_has_user(const JobFilter *filter, uint32_t uid)
{
    return number_matches(filter->uids, filter->n_uids, uid);
}

static bool all_but_nodes_match(list_search *has, const JobFilter *filter, const Job *job, const JobSpec *spec)
{
    if (!filter_has_user(filter, spec->uid) || !number_matches(filter->gids, filter->n_gids, spec->gid))
        return false;
    if (!word_matches(list_has, filter->coordinated, spec->account) && spec->uid != filter->coordinator_uid)
        return false;
    /* A job's name may itself have a comma. */
    if (!word_matches(has, filter->names, spec->name) && !streq(filter->names, spec->name))
        return false;
    if (!word_matches(has, filter->accounts, spec->account) ||
        !word_matches(has, filter->qos, text_or(spec->qos, "normal")))
        return false;
    if (!word_matches(has, filter->reservations, spec->reservation) || !word_matches(has, filter->wckeys, spec->wckey))
        return false;
    return list_matches(has, filter->partitions, job_partition(job, spec)) &&
           list_matches(has, filter->licenses, spec->licenses);
}

bool filter_matches(const JobFilter *filter, const Job *job, const JobSpec *spec)
{
    return all_but_nodes_match(list_has, filter, job, spec) && nodes_match(filter, job);
}

bool filter_matches_in_history(const JobFilter *filter, const Job *job, const JobSpec *spec)
{
    return all_but_nodes_match(list_has_ignoring_case, filter, job, spec) &&
           (nodes_match(filter, job) || nodes_given_back_match(filter, job));
}

bool filter_has_state(const JobFilter *filter, JobState state)
{
    for (size_t i = 0; i < filter->n_states; i++)
        if (filter->states[i] == state)
            return true;
    return !filter->n_states;
}

bool filter_has_state_of(const JobFilter *filter, const Job *job)
{
    if (filter_has_state(filter, job_shown_state(job)))
        return true;
    return !filter->only_shown_states && !job->completing && filter_has_state(filter, job->state);
}
