agent = declare_dependency(
  dependencies: proto,
  link_with: static_library('agent', 'agent.c', dependencies: proto, implicit_include_directories: false),
)

programs += {'berth-agent': [files('main.c', 'spawner.c'), [agent, net]]}
