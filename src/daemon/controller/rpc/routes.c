#include "daemon/controller/rpc/routes.h"

#include "daemon/controller/accounts/change.h"
#include "daemon/controller/accounts/history.h"
#include "daemon/controller/accounts/list.h"
#include "daemon/controller/accounts/purge.h"
#include "daemon/controller/admin/drain_gpus.h"
#include "daemon/controller/admin/reconfigure.h"
#include "daemon/controller/admin/up_down.h"
#include "daemon/controller/admin/update_node.h"
#include "daemon/controller/admin/update_partition.h"
#include "daemon/controller/agents/enrol.h"
#include "daemon/controller/agents/health.h"
#include "daemon/controller/agents/reports.h"
#include "daemon/controller/agents/timeout.h"
#include "daemon/controller/agents/unkillable.h"
#include "daemon/controller/machines/hello.h"
#include "daemon/controller/machines/join.h"
#include "daemon/controller/machines/revoke.h"
#include "daemon/controller/machines/tokens.h"
#include "daemon/controller/machines/tunnels.h"
#include "daemon/controller/power/excluded.h"
#include "daemon/controller/power/wishes.h"
#include "daemon/controller/queries/cluster.h"
#include "daemon/controller/queries/diagnose.h"
#include "daemon/controller/queries/gpus.h"
#include "daemon/controller/queries/jobs.h"
#include "daemon/controller/queries/machines.h"
#include "daemon/controller/queries/priorities.h"
#include "daemon/controller/queries/reservations.h"
#include "daemon/controller/queries/why.h"
#include "daemon/controller/requests/amend_job.h"
#include "daemon/controller/requests/await_end.h"
#include "daemon/controller/requests/change_jobs.h"
#include "daemon/controller/requests/clients.h"
#include "daemon/controller/requests/crontab.h"
#include "daemon/controller/requests/het_step_create.h"
#include "daemon/controller/requests/step_create.h"
#include "daemon/controller/requests/submit.h"
#include "daemon/controller/reservations/edit.h"
#include "daemon/controller/triggers/edit.h"

static bool passes(UNUSED const struct call *call)
{
    return true;
}

/* A row must say why it has no check of its own. */
#define ANY_FORM passes   /* every such message is well formed, or is read whole before anything changes */
#define BY_ROLE passes    /* the role is enough; an answer leaves out what PrivateData hides */
#define IN_HANDLER passes /* the right to each of its changes depends on those before it */

static bool handle_go_public(const struct call *call)
{
    call->peer->is_public = true;
    call_done(call, "");
    return true;
}

// clang-format off
static const struct route routes[] = {
    {MESSAGE__BODY_SUBMIT, ROLE_ANYONE, TRUST_USER,
     validate_submit, authorize_submit, handle_submit, .changes = true},
    {MESSAGE__BODY_AWAIT_START, ROLE_ANYONE, TRUST_USER,
     ANY_FORM, authorize_await_start, handle_await_start, .naming = NAME_IF_ASKED},
    {MESSAGE__BODY_AWAIT_END, ROLE_ANYONE, TRUST_JOB,
     ANY_FORM, authorize_await_end, handle_await_end},
    {MESSAGE__BODY_DETACH, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, BY_ROLE, handle_detach, .naming = NAME_UNUSED},
    {MESSAGE__BODY_GO_PUBLIC, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, BY_ROLE, handle_go_public, .naming = NAME_UNUSED},
    {MESSAGE__BODY_STEP_CREATE, ROLE_ANYONE, TRUST_JOB,
     validate_step_create, authorize_step_create, handle_step_create, .changes = true, .naming = NAME_IF_ASKED},
    {MESSAGE__BODY_HET_STEP_CREATE, ROLE_ANYONE, TRUST_JOB,
     validate_het_step_create, authorize_het_step_create, handle_het_step_create, .changes = true, .naming = NAME_IF_ASKED},
    {MESSAGE__BODY_LIST_JOBS, ROLE_ANYONE, TRUST_NONE,
     validate_list_jobs, authorize_list_jobs, handle_list_jobs},
    {MESSAGE__BODY_LIST_HISTORY, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, authorize_list_history, handle_list_history},
    {MESSAGE__BODY_LIST_TRANSACTIONS, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, authorize_list_transactions, handle_list_transactions},
    {MESSAGE__BODY_READ_KEPT, ROLE_ANYONE, TRUST_JOB,
     ANY_FORM, IN_HANDLER, handle_read_kept},
    {MESSAGE__BODY_GET_SCRIPT, ROLE_ANYONE, TRUST_JOB,
     ANY_FORM, authorize_get_script, handle_get_script},
    {MESSAGE__BODY_CHANGE_JOBS, ROLE_ANYONE, TRUST_JOB,
     validate_change_jobs, authorize_change_jobs, handle_change_jobs, .changes = true},
    {MESSAGE__BODY_DESCRIBE, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, BY_ROLE, handle_describe},
    {MESSAGE__BODY_EXPLAIN, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, authorize_explain, handle_explain},
    {MESSAGE__BODY_LIST_GPUS, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, authorize_list_gpus, handle_list_gpus},
    {MESSAGE__BODY_CHANGE_ACCOUNTS, ROLE_ANYONE, TRUST_USER,
     ANY_FORM, IN_HANDLER, handle_change_accounts, .changes = true},
    {MESSAGE__BODY_LIST_ACCOUNTS, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, BY_ROLE, handle_list_accounts},
    {MESSAGE__BODY_LIST_PRIORITIES, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, authorize_list_priorities, handle_list_priorities},
    {MESSAGE__BODY_LIST_RESERVATIONS, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, BY_ROLE, handle_list_reservations},
    {MESSAGE__BODY_LIST_USAGE, ROLE_ANYONE, TRUST_NONE,
     validate_list_usage, authorize_list_usage, handle_list_usage},
    {MESSAGE__BODY_AMEND_JOB, ROLE_ANYONE, TRUST_JOB,
     validate_amend_job, authorize_amend_job, handle_amend_job, .changes = true},
    {MESSAGE__BODY_DIAGNOSE, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, authorize_diagnose, handle_diagnose},
    {MESSAGE__BODY_GET_CRONTAB, ROLE_ANYONE, TRUST_USER,
     ANY_FORM, authorize_get_crontab, handle_get_crontab},
    {MESSAGE__BODY_PUT_CRONTAB, ROLE_ANYONE, TRUST_USER,
     validate_put_crontab, authorize_put_crontab, handle_put_crontab, .changes = true},
    {MESSAGE__BODY_CHANGE_RESERVATION, ROLE_ANYONE, TRUST_USER,
     validate_change_reservation, authorize_change_reservation, handle_change_reservation, .changes = true},
    {MESSAGE__BODY_PURGE, ROLE_ADMIN, TRUST_USER,
     ANY_FORM, authorize_purge, handle_purge, .changes = true},
    {MESSAGE__BODY_CHANGE_GPUS, ROLE_ADMIN, TRUST_USER,
     validate_change_gpus, BY_ROLE, handle_change_gpus, .changes = true},
    {MESSAGE__BODY_CHANGE_NODES, ROLE_ADMIN, TRUST_NODE,
     validate_change_nodes, BY_ROLE, handle_change_nodes, .changes = true},
    {MESSAGE__BODY_CHANGE_POWER, ROLE_ADMIN, TRUST_NODE,
     validate_change_power, BY_ROLE, handle_change_power, .changes = true},
    {MESSAGE__BODY_CHANGE_EXCLUSIONS, ROLE_ADMIN, TRUST_USER,
     validate_change_exclusions, BY_ROLE, handle_change_exclusions, .changes = true},
    {MESSAGE__BODY_SET_TRIGGER, ROLE_ANYONE, TRUST_USER,
     validate_set_trigger, authorize_set_trigger, handle_set_trigger, .changes = true},
    {MESSAGE__BODY_CLEAR_TRIGGERS, ROLE_ANYONE, TRUST_USER,
     validate_clear_triggers, IN_HANDLER, handle_clear_triggers, .changes = true},
    {MESSAGE__BODY_LIST_TRIGGERS, ROLE_ANYONE, TRUST_NONE,
     ANY_FORM, BY_ROLE, handle_list_triggers},
    {MESSAGE__BODY_CHANGE_PARTITION, ROLE_ADMIN, TRUST_USER,
     validate_change_partition, BY_ROLE, handle_change_partition, .changes = true},
    {MESSAGE__BODY_RECONFIGURE, ROLE_ADMIN, TRUST_USER,
     ANY_FORM, BY_ROLE, handle_reconfigure, .changes = true},
    {MESSAGE__BODY_SHUTDOWN, ROLE_DAEMON, TRUST_USER,
     ANY_FORM, BY_ROLE, handle_shutdown, .changes = true},
    {MESSAGE__BODY_AWAIT_NODES, ROLE_ADMIN, TRUST_MACHINE,
     ANY_FORM, BY_ROLE, handle_await_nodes, .naming = NAME_IF_ASKED},
    {MESSAGE__BODY_ENROL, ROLE_DAEMON, TRUST_MACHINE,
     validate_enrol, authorize_enrol, handle_enrol},
    {MESSAGE__BODY_REPORT, ROLE_AGENT, TRUST_MACHINE,
     validate_report, BY_ROLE, handle_report},
    {MESSAGE__BODY_HEALTH, ROLE_AGENT, TRUST_MACHINE,
     ANY_FORM, BY_ROLE, handle_health},
    {MESSAGE__BODY_STUCK, ROLE_AGENT, TRUST_MACHINE,
     ANY_FORM, BY_ROLE, handle_stuck},
    {MESSAGE__BODY_TRIAL_PASSED, ROLE_AGENT, TRUST_MACHINE,
     ANY_FORM, BY_ROLE, handle_trial_passed},
    {MESSAGE__BODY_RUN_STATE, ROLE_AGENT, TRUST_MACHINE,
     validate_run_state, BY_ROLE, handle_run_state},
    {MESSAGE__BODY_MAKE_TOKEN, ROLE_ADMIN, TRUST_USER,
     validate_make_token, BY_ROLE, handle_make_token, .changes = true},
    {MESSAGE__BODY_LIST_MACHINES, ROLE_OPERATOR, TRUST_USER,
     ANY_FORM, BY_ROLE, handle_list_machines},
    {MESSAGE__BODY_REVOKE, ROLE_ADMIN, TRUST_USER,
     validate_revoke, BY_ROLE, handle_revoke, .changes = true},
    {MESSAGE__BODY_LEAVE, ROLE_DAEMON, TRUST_MACHINE,
     ANY_FORM, authorize_leave, handle_leave, .changes = true},
    {MESSAGE__BODY_LOCATE, ROLE_DAEMON, TRUST_MACHINE,
     ANY_FORM, BY_ROLE, handle_locate},
    {MESSAGE__BODY_VOUCH, ROLE_DAEMON, TRUST_MACHINE,
     ANY_FORM, BY_ROLE, handle_vouch},
    {MESSAGE__BODY_JOIN, ROLE_RELAY, TRUST_NONE,
     validate_join, authorize_join, handle_join, .changes = true},
    {MESSAGE__BODY_HELLO, ROLE_RELAY, TRUST_NONE,
     ANY_FORM, authorize_hello, handle_hello},
};
// clang-format on

const struct route *route_find(Message__BodyCase kind)
{
    for (const struct route *route = routes; route < routes + COUNT(routes); route++)
        if (route->kind == kind)
            return route;
    return NULL;
}
