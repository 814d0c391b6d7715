controller_needs = [conf, explain, store, tls]

controller = declare_dependency(
  dependencies: controller_needs,
  link_with: static_library(
    'controller',
    'accounts.c', 'admit.c', 'adoption.c', 'agents.c', 'change.c', 'charges.c', 'chores.c', 'completions.c', 'controller.c',
    'dependencies.c', 'describe.c', 'directory.c', 'drains.c', 'errands.c', 'hardware.c', 'health.c', 'history.c',
    'holdings.c', 'jobs.c', 'joining.c', 'list.c', 'list_gpus.c', 'load.c', 'machines.c', 'mail.c', 'node_faults.c', 'node_history.c',
    'nodes.c', 'orders.c', 'peers.c', 'purge.c', 'queue.c', 'rebuild.c', 'recovery.c', 'repeats.c', 'reservations.c', 'reserve_edit.c',
    'reserve_room.c', 'revoking.c', 'rights.c', 'run.c', 'silence.c', 'statistics.c', 'steps.c', 'submit.c', 'unkillable.c', 'update.c',
    'vetting.c', 'vouching.c', 'watch.c', 'why.c', 'why_rules.c',
    dependencies: controller_needs,
    implicit_include_directories: false,
  ),
)

programs += {
  'berth-controller': [
    files(
      'completion_log.c', 'connections.c', 'election.c', 'gate.c', 'main.c', 'nss.c', 'rations.c', 'server.c',
      'surroundings.c',
    ),
    [controller, net, wiring_files],
  ],
}
