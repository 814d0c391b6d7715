controller_needs = [accounting, conf, explain, format, steps, store, tls]

controller = declare_dependency(
  dependencies: controller_needs,
  link_with: static_library(
    'controller',
    'check.c', 'controller.c', 'load.c', 'periodic.c',
    'accounts/change.c', 'accounts/history.c', 'accounts/list.c', 'accounts/purge.c', 'accounts/usage_reset.c',
    'admin/drain_gpus.c', 'admin/reconfigure.c', 'admin/up_down.c', 'admin/update_node.c', 'admin/update_partition.c',
    'agents/enrol.c', 'agents/health.c', 'agents/reports.c', 'agents/timeout.c', 'agents/unkillable.c',
    'auth/call.c', 'auth/machine_auth.c', 'auth/rights.c',
    'config/client_hooks.c', 'config/describe.c', 'config/in_place.c', 'config/partition_accounts.c',
    'config/rebuild.c', 'config/replace.c', 'config/reshape.c',
    'core/commit.c', 'core/deadlines.c', 'core/notices.c', 'core/outbox.c', 'core/parked.c', 'core/shutdown.c',
    'core/errands.c', 'core/holds.c', 'core/name_service.c', 'core/statistics.c', 'core/user_cache.c',
    'jobs/admit.c', 'jobs/allocs.c', 'jobs/budgets.c', 'jobs/charges.c', 'jobs/completions.c', 'jobs/dependencies.c',
    'jobs/dependency_targets.c', 'jobs/dependency_text.c', 'jobs/dependents.c', 'jobs/lifecycle.c', 'jobs/mail.c',
    'jobs/next_attempt.c', 'jobs/orders.c', 'jobs/outcome.c', 'jobs/preempt.c', 'jobs/priority.c', 'jobs/queue.c',
    'jobs/relaunch.c', 'jobs/reports.c', 'jobs/reviews.c', 'jobs/run.c', 'jobs/site_programs.c', 'jobs/start_record.c',
    'jobs/stale_shapes.c', 'jobs/steps.c', 'jobs/stop.c', 'jobs/throttle.c', 'jobs/timers.c', 'jobs/namesakes.c', 'jobs/watches.c',
    'machines/addresses.c', 'machines/config_digest.c', 'machines/hello.c', 'machines/join.c', 'machines/listen.c',
    'machines/revoke.c', 'machines/terms.c', 'machines/tokens.c', 'machines/tunnels.c',
    'nodes/contact.c', 'nodes/gpu_drains.c', 'nodes/gpus.c', 'nodes/hardware.c', 'nodes/health_check.c',
    'nodes/history.c', 'nodes/needs.c', 'nodes/lifecycle.c', 'nodes/setup.c', 'nodes/stale.c', 'nodes/status.c',
    'nodes/stuck.c', 'nodes/trials.c',
    'queries/cluster.c', 'queries/diagnose.c', 'queries/gpus.c', 'queries/jobs.c', 'queries/machines.c',
    'queries/priorities.c', 'queries/reservations.c', 'queries/why.c', 'queries/why_kept_back.c', 'queries/why_rank.c',
    'requests/array_draft.c',
    'requests/actions.c', 'requests/amend_job.c', 'requests/await_end.c', 'requests/change_jobs.c',
    'requests/clients.c', 'requests/dedup.c', 'requests/estimate.c', 'requests/job_submit.c', 'requests/step_create.c',
    'requests/submit.c', 'requests/update.c',
    'reservations/draft.c', 'reservations/edit.c', 'reservations/expiry.c', 'reservations/keys.c',
    'reservations/place.c', 'reservations/recurrence.c',
    'restore/adoption.c', 'restore/newer_runs.c', 'restore/recovery.c',
    'rpc/gate.c', 'rpc/routes.c',
    'tables/amendments.c', 'tables/cohorts.c', 'tables/job.c', 'tables/jobs.c', 'tables/network.c', 'tables/nodes.c', 'tables/relays.c',
    'tables/reservations.c', 'tables/restore.c', 'tables/specs.c',
    dependencies: controller_needs,
    implicit_include_directories: false,
  ),
)

programs += {
  'berth-controller': [
    files(
      'server/callers.c', 'server/completion_log.c', 'server/config_files.c', 'server/election.c',
      'server/history_reader.c', 'server/io_system.c', 'server/main.c', 'server/nss.c', 'server/own_membership.c',
      'server/ratelimit.c', 'server/relay_server.c', 'server/name_threads.c', 'server/run_as.c', 'server/server.c',
      'server/site_program_pools.c',
      'server/page_check.c', 'server/worker.c',
    ),
    [controller, net, hwfiles],
  ],
}
