controller_needs = [conf, explain, store, tls]

controller = declare_dependency(
  dependencies: controller_needs,
  link_with: static_library(
    'controller',
    'accounts.c', 'admit.c', 'agents.c', 'change.c', 'charges.c', 'chores.c', 'controller.c', 'dependencies.c',
    'describe.c', 'drains.c', 'errands.c', 'hardware.c', 'health.c', 'history.c', 'holdings.c', 'jobs.c', 'joining.c',
    'list.c', 'list_gpus.c', 'load.c', 'machines.c', 'mail.c', 'nodes.c', 'orders.c', 'peers.c', 'queue.c', 'rebuild.c',
    'repeats.c', 'reservations.c', 'reserve_edit.c', 'reserve_room.c', 'revoking.c', 'rights.c', 'run.c', 'silence.c',
    'statistics.c', 'steps.c', 'submit.c', 'update.c', 'vetting.c', 'vouching.c', 'watch.c', 'why.c', 'why_rules.c',
    dependencies: controller_needs,
    implicit_include_directories: false,
  ),
)

programs += {
  'berth-controller': [
    files('connections.c', 'directory.c', 'election.c', 'gate.c', 'main.c', 'rations.c', 'server.c', 'surroundings.c'),
    [controller, net, wiring_files],
  ],
}
