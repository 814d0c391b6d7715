broker_calls = declare_dependency(
  dependencies: [hooks, tcp],
  link_with: static_library('broker_calls', 'calls.c', dependencies: [hooks, tcp], implicit_include_directories: false),
)

programs += {
  'berth-broker': [files('main.c'), [broker_calls]],
}
