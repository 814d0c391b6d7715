agent = declare_dependency(
  dependencies: wire,
  link_with: static_library('agent', 'agent.c', 'refusals.c', dependencies: wire, implicit_include_directories: false),
)

programs += {
  'berth-agent': [
    files(
      'aftercare.c', 'cgroup_survey.c', 'controller_link.c', 'forker.c', 'io_system.c', 'main.c', 'probe_watchdog.c',
      'power_orders.c',
    ),
    [agent, cgroup, net, node],
  ],
}
