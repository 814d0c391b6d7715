ledger_generated = custom_target(
  input: 'ledger.proto',
  output: ['ledger.pb-c.c', 'ledger.pb-c.h'],
  command: [protoc_command, meson.current_source_dir() / 'ledger.proto'],
)

programs += {
  'berth-probe': [
    [
      files('claims.c', 'config.c', 'ledger.c', 'main.c', 'readings.c', 'serve.c', 'survey.c', 'tuning.c'),
      ledger_generated,
    ],
    [gpu_vendors, proto],
  ],
}
