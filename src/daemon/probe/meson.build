ledger_generated = custom_target(
  'ledger.pb-c',
  input: 'ledger.proto',
  output: ['ledger.pb-c.c', 'ledger.pb-c.h'],
  command: [protoc_command, meson.current_source_dir() / 'ledger.proto'],
)

probe = declare_dependency(
  sources: ledger_generated[1],
  dependencies: [cgroup, gpu, wire],
  link_with: static_library(
    'probe',
    'claims.c', 'complaints.c', 'drains.c', 'faults.c', 'known_cards.c', 'ledger.c', 'probe.c', 'readings.c',
    'card_limits.c', 'excess.c', 'job_limits.c', 'survey.c', 'tenants.c', 'tuning.c', ledger_generated,
    dependencies: [cgroup, gpu, wire],
    implicit_include_directories: false,
  ),
)

programs += {'berth-probe': [files('starter_config.c', 'health.c', 'main.c', 'serve.c'), [probe]]}
