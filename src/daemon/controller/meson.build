controller_needs = [accounting, conf, explain, steps, store, tls]

controller = declare_dependency(
  dependencies: controller_needs,
  link_with: static_library(
    'controller',
    'controller.c', 'load.c', 'periodic.c', 'reconfigure.c', 'statistics.c',
    'accounts/accounts.c', 'accounts/charges.c', 'accounts/history.c', 'accounts/purge.c',
    'jobs/admit.c', 'jobs/allocs.c', 'jobs/change.c', 'jobs/completions.c', 'jobs/dedup.c', 'jobs/dependencies.c',
    'jobs/job_submit.c', 'jobs/lifecycle.c', 'jobs/mail.c', 'jobs/orders.c', 'jobs/queue.c', 'jobs/site_programs.c',
    'jobs/steps.c', 'jobs/submit.c', 'jobs/table.c', 'jobs/timers.c', 'jobs/unkillable.c', 'jobs/update.c',
    'machines/join.c', 'machines/machines.c', 'machines/revoke.c',
    'nodes/agents.c', 'nodes/faults.c', 'nodes/gpu_drain.c', 'nodes/gpu_health.c', 'nodes/hardware.c',
    'nodes/history.c', 'nodes/nodes.c', 'nodes/timeout.c',
    'queries/cluster.c', 'queries/gpus.c', 'queries/jobs.c', 'queries/why.c', 'queries/why_rules.c',
    'reservations/edit.c', 'reservations/place.c', 'reservations/reservations.c',
    'restore/adoption.c', 'restore/recovery.c',
    'rpc/authorize.c', 'rpc/machine_auth.c', 'rpc/peers.c', 'rpc/user_cache.c',
    dependencies: controller_needs,
    implicit_include_directories: false,
  ),
)

programs += {
  'berth-controller': [
    files(
      'server/callers.c', 'server/completion_log.c', 'server/config_files.c', 'server/election.c',
      'server/history_reader.c', 'server/io_system.c', 'server/main.c', 'server/nss.c', 'server/own_membership.c',
      'server/ratelimit.c', 'server/relay_server.c', 'server/run_as.c', 'server/server.c',
    ),
    [controller, net, hwfiles],
  ],
}
