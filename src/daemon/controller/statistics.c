/* The counts that sdiag shows. */
#include "daemon/controller/internal.h"

void statistics_reset(struct controller *controller)
{
    record_free(controller->statistics);
    controller->statistics = record_new(&statistics__descriptor);
    controller->statistics->since = now_s(controller);
    controller->statistics->waits = xcalloc(controller->statistics->n_waits = WAIT_BOUNDS, sizeof(uint64_t));
}

static void count(Calls ***list, size_t *size, uint32_t id, int64_t took_us)
{
    size_t at = 0;
    while (at < *size && (*list)[at]->id != id)
        at++;
    if (at == *size) {
        *list = xrealloc(*list, ++*size * sizeof(Calls *));
        (*list)[at] = record_new(&calls__descriptor);
        (*list)[at]->id = id;
    }
    (*list)[at]->count++;
    (*list)[at]->total_us += (uint64_t)took_us;
}

void statistics_count_call(const struct call *call, int64_t took_us)
{
    Statistics *statistics = call->controller->statistics;
    count(&statistics->by_kind, &statistics->n_by_kind, call->message->body_case, took_us);
    count(&statistics->by_user, &statistics->n_by_user, call->peer->uid, took_us);
}

void statistics_count_start(struct controller *controller, const Job *record)
{
    Statistics *statistics = controller->statistics;
    int64_t waited_s = MAX(0, record->start_time - MAX(record->eligible_time, record->submit_time));
    size_t bound = 0;
    statistics->started++;
    statistics->backfilled += record->backfilled;
    statistics->waited_s += (uint64_t)waited_s;
    while (bound < WAIT_BOUNDS && waited_s > wait_bounds_s[bound])
        bound++;
    if (bound < WAIT_BOUNDS)
        statistics->waits[bound]++;
}

void statistics_count_pass(struct controller *controller, int64_t took_us)
{
    Statistics *statistics = controller->statistics;
    statistics->passes++;
    statistics->all_planned += sched_count_bookings(controller->sched);
    statistics->last_pass_time = now_s(controller);
    statistics->last_pass_us = (uint64_t)took_us;
    statistics->all_passes_us += (uint64_t)took_us;
    statistics->longest_pass_us = MAX(statistics->longest_pass_us, (uint64_t)took_us);
}

static void name_calls(const struct call *call, Statistics *statistics)
{
    if (peer_is_kept_from(call->controller, call->peer, PRIVATE_USERS) ||
        peer_is_kept_from(call->controller, call->peer, PRIVATE_USAGE))
        while (statistics->n_by_user)
            record_free(statistics->by_user[--statistics->n_by_user]);
    for (size_t i = 0; i < statistics->n_by_user; i++)
        record_set_text(&statistics->by_user[i]->name,
                        directory_user(call->controller->directory, statistics->by_user[i]->id));
    for (size_t i = 0; i < statistics->n_by_kind; i++) {
        const ProtobufCFieldDescriptor *field =
            protobuf_c_message_descriptor_get_field(&message__descriptor, statistics->by_kind[i]->id);
        record_set_text(&statistics->by_kind[i]->name, field ? field->name : "unknown");
    }
}

bool handle_diagnose(const struct call *call)
{
    struct controller *controller = call->controller;
    SCOPED(job_set, jobs);
    if (call->message->diagnose && !peer_level(controller, call->peer))
        return REFUSE(call->err, ERR_ACCESS_DENIED, "only an operator can reset the counts");
    if (call->message->diagnose)
        statistics_reset(controller);
    Statistics *shown = record_clone(controller->statistics);
    name_calls(call, shown);
    jobs_all(controller, &jobs);
    VEC_EACH (job, &jobs) {
        shown->pending += (*job)->record->state == JOB_STATE__PENDING;
        shown->running += (*job)->record->state == JOB_STATE__RUNNING;
        shown->planned += sched_booking(&(*job)->sched, &(int64_t){0}) != NULL;
    }
    peer_send(controller, call->peer, MESSAGE(STATISTICS, statistics, shown));
    record_free(shown);
    return true;
}
