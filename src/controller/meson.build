controller_needs = [conf, explain, store]

controller = declare_dependency(
  dependencies: controller_needs,
  link_with: static_library(
    'controller',
    'admit.c', 'agents.c', 'change.c', 'controller.c', 'dependencies.c', 'describe.c', 'drains.c', 'hardware.c',
    'health.c', 'holdings.c', 'jobs.c', 'list.c', 'list_gpus.c', 'load.c', 'nodes.c', 'orders.c', 'peers.c', 'queue.c',
    'rebuild.c', 'run.c', 'steps.c', 'submit.c', 'update.c', 'why.c',
    dependencies: controller_needs,
    implicit_include_directories: false,
  ),
)

programs += {'berth-controller': [files('accounts.c', 'main.c', 'server.c'), [controller, net, wiring_files]]}
