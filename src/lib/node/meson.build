cpu_ledger = custom_target(
  'cpu_ledger.pb-c',
  input: 'cpu_ledger.proto',
  output: ['cpu_ledger.pb-c.c', 'cpu_ledger.pb-c.h'],
  command: [protoc_command, meson.current_source_dir() / 'cpu_ledger.proto'],
)

node = declare_dependency(
  sources: cpu_ledger[1],
  dependencies: [launch, wire],
  link_with: static_library(
    'node',
    'cpu_ledger.c', 'cpu_policy.c', 'private_folders.c', 'tcp_owner.c', 'tree_removal.c', 'trusted_path.c',
    cpu_ledger,
    dependencies: [launch, wire],
    implicit_include_directories: false,
  ),
)
