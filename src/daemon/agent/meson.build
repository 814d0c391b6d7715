agent = declare_dependency(
  dependencies: wire,
  link_with: static_library('agent', 'agent.c', dependencies: wire, implicit_include_directories: false),
)

programs += {'berth-agent': [files('aftercare.c', 'cgroup_survey.c', 'main.c', 'probe_watchdog.c', 'spawner.c'), [agent, cgroup, net]]}
