/* The handler of each request. peers.c says who may make it. */
#pragma once

#include "daemon/controller/controller.h"

/* A handler answers, parks the request, or returns false for the error to be sent. */
struct call {
    struct controller *controller;
    struct peer *peer;
    Message *message;
    struct error *err;
    bool vetted; /* job_submit.lua has had its say */
};

bool handle_submit(const struct call *call);
bool handle_await_start(const struct call *call);
bool handle_await_end(const struct call *call);
bool handle_go_public(const struct call *call);
bool handle_detach(const struct call *call);
bool handle_step_create(const struct call *call);
bool handle_list_jobs(const struct call *call);
bool handle_list_history(const struct call *call);
bool handle_get_script(const struct call *call);
bool handle_change_jobs(const struct call *call);
bool handle_describe(const struct call *call);
bool handle_change_nodes(const struct call *call);
bool handle_change_partition(const struct call *call);
bool handle_reconfigure(const struct call *call);
bool handle_shutdown(const struct call *call);
bool handle_await_nodes(const struct call *call);
bool handle_enrol(const struct call *call);
bool handle_report(const struct call *call);
bool handle_stuck(const struct call *call);
bool handle_trial_passed(const struct call *call);
bool handle_run_state(const struct call *call);
bool handle_health(const struct call *call);
bool handle_explain(const struct call *call);
bool handle_list_gpus(const struct call *call);
bool handle_change_gpus(const struct call *call);
bool handle_change_accounts(const struct call *call);
bool handle_list_accounts(const struct call *call);
bool handle_list_priorities(const struct call *call);
bool handle_change_reservation(const struct call *call);
bool handle_list_reservations(const struct call *call);
bool handle_list_usage(const struct call *call);
bool handle_purge(const struct call *call);
bool handle_amend_job(const struct call *call);
bool handle_diagnose(const struct call *call);
bool handle_make_token(const struct call *call);
bool handle_join(const struct call *call);
bool handle_hello(const struct call *call);
bool handle_list_machines(const struct call *call);
bool handle_revoke(const struct call *call);
bool handle_leave(const struct call *call);
bool handle_locate(const struct call *call);
bool handle_vouch(const struct call *call);
/* Calls the request's handler, and sends its error. */
void peer_dispatch(const struct call *call);
