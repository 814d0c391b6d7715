agent = declare_dependency(
  dependencies: proto,
  link_with: static_library('agent', 'agent.c', dependencies: proto, implicit_include_directories: false),
)

programs += {'berth-agent': [files('aftercare.c', 'fences.c', 'keeper.c', 'main.c', 'spawner.c'), [agent, cgroups, net]]}
