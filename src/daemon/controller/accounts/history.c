#include "daemon/controller/accounts/history.h"

#include "daemon/controller/auth/rights.h"
#include "lib/model/filter.h"
#include "lib/wire/channel.h"

enum { MAX_PERIODS = 2000, MAX_KEYS = 8 };

static bool coordinates_all(const struct call *call, const char *accounts)
{
    SCOPED(arena, arena);
    SCOPED(words, names);
    text_split(&arena, accounts, ",", &names);
    VEC_EACH (name, &names)
        if (!caller_coordinates(call, *name))
            return false;
    return names.count;
}

static bool must_narrow(const struct call *call, const JobFilter *filter, enum private_data kind)
{
    return caller_is_kept_from_records(call, kind) && !coordinates_all(call, filter ? filter->accounts : "");
}

/* A filter that keeps to the caller's own jobs and those of the accounts that they coordinate, or to those of the
 * caller's node. */
struct narrowed {
    JobFilter filter;
    uint32_t uid;
    char *node;
    struct buf coordinated;
};

static void narrowed_done(struct narrowed *narrowed)
{
    buf_done(&narrowed->coordinated);
}

static void list_coordinated(const struct call *call, struct buf *accounts)
{
    const struct tree *tree = &call->controller->policy->tree;
    if (!tree_coordinates_any(tree, caller_name(call)))
        return;
    for (size_t i = 0; i < tree->record->n_associations; i++) {
        const Association *association = tree->record->associations[i];
        if (!*association->user && caller_coordinates(call, association->account))
            buf_printf(accounts, "%s%s", accounts->size ? "," : "", association->account);
    }
}

static JobFilter *narrow(const struct call *call, const JobFilter *asked, struct narrowed *narrowed)
{
    const struct identity *caller = call->caller;
    JobFilter *filter = &narrowed->filter;
    *filter = asked ? *asked : (JobFilter)JOB_FILTER__INIT;
    if (caller->is_confined) {
        narrowed->node = (char *)caller->via->name;
        filter->nodes = &narrowed->node;
        filter->n_nodes = 1;
    }
    if (caller->is_node_root)
        return filter;
    list_coordinated(call, &narrowed->coordinated);
    if (narrowed->coordinated.size) {
        filter->coordinated = narrowed->coordinated.data;
        filter->coordinator_uid = caller->uid;
    } else {
        narrowed->uid = filter_has_user(filter, caller->uid) ? caller->uid : ANONYMOUS_UID;
        filter->uids = &narrowed->uid;
        filter->n_uids = 1;
    }
    return filter;
}

static void answer(const struct call *call, const Message *query)
{
    const struct controller_io *io = call->controller->io;
    io->answer_history(io->context, call->peer->connection, query, call->controller->cluster->settings.name);
}

bool authorize_list_history(const struct call *call)
{
    const JobFilter *filter = call->message->list_history->filter;
    return !must_narrow(call, filter, PRIVATE_JOBS) || caller_may_ask_about_jobs(call, filter);
}

bool handle_list_history(const struct call *call)
{
    ListHistory query = *call->message->list_history;
    SCOPED(narrowed, narrowed);
    query.reader = call->caller->is_confined ? ANONYMOUS_UID : call->caller->uid;
    query.reads_all = caller_is_operator(call);
    if (must_narrow(call, query.filter, PRIVATE_JOBS))
        query.filter = narrow(call, query.filter, &narrowed);
    answer(call, MESSAGE(LIST_HISTORY, list_history, &query));
    return true;
}

bool handle_read_kept(const struct call *call)
{
    ReadKept query = *call->message->read_kept;
    query.reader = call->caller->is_confined ? ANONYMOUS_UID : call->caller->uid;
    query.reads_all = caller_is_operator(call);
    answer(call, MESSAGE(READ_KEPT, read_kept, &query));
    return true;
}

bool authorize_list_transactions(const struct call *call)
{
    if (caller_is_kept_from_records(call, PRIVATE_ACCOUNTS) || caller_is_kept_from_records(call, PRIVATE_USERS))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "accounts or users are private (PrivateData)");
    return true;
}

bool handle_list_transactions(const struct call *call)
{
    answer(call, call->message);
    return true;
}

bool validate_list_usage(const struct call *call)
{
    const ListUsage *query = call->message->list_usage;
    if (query->n_cuts < 2 || query->n_cuts > MAX_PERIODS || query->n_by > MAX_KEYS)
        return FAIL(call->err, "The span of time is empty, or has more than %d periods", MAX_PERIODS);
    if (strlen(query->size_tres) >= TRES_NAME_SIZE)
        return FAIL_CODE(call->err, ERR_TOO_LONG);
    for (size_t i = 0; i < query->n_cuts; i++)
        if (query->cuts[i] < 0)
            return FAIL(call->err, "The span of time starts before 1970");
    return true;
}

/* Sums by the name of a job tell of jobs as well as of use. */
static bool must_narrow_usage(const struct call *call)
{
    const ListUsage *query = call->message->list_usage;
    for (size_t i = 0; i < query->n_by; i++)
        if (query->by[i] == LIST_USAGE__KEY__name && must_narrow(call, query->filter, PRIVATE_JOBS))
            return true;
    return must_narrow(call, query->filter, PRIVATE_USAGE);
}

bool authorize_list_usage(const struct call *call)
{
    const ListUsage *query = call->message->list_usage;
    if (query->outages &&
        (caller_is_kept_from_records(call, PRIVATE_EVENTS) || caller_is_kept_from_records(call, PRIVATE_USAGE)))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "the site keeps this for its operators (PrivateData)");
    if (query->reservations && caller_is_kept_from_records(call, PRIVATE_RESERVATIONS))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "the site keeps past reservations for its operators (PrivateData)");
    return !must_narrow_usage(call) || caller_may_ask_about_jobs(call, query->filter);
}

bool handle_list_usage(const struct call *call)
{
    ListUsage query = *call->message->list_usage;
    SCOPED(narrowed, narrowed);
    if (must_narrow_usage(call))
        query.filter = narrow(call, query.filter, &narrowed);
    answer(call, MESSAGE(LIST_USAGE, list_usage, &query));
    return true;
}
