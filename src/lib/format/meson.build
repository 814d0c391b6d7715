# Linked statically, so that a command starts with no library to load but libc.
jansson = dependency('jansson', static: true)

format = declare_dependency(
  dependencies: [launch, jansson],
  link_with: static_library(
    'format',
    'accounting_fields.c', 'accounting_json.c', 'cluster_json.c', 'columns.c', 'efficiency.c', 'explanation.c',
    'gpus.c', 'gpus_json.c', 'html.c', 'job_record.c', 'job_resources.c', 'job_rows.c', 'job_usage.c', 'job_values.c',
    'json.c', 'node_fields.c', 'node_record.c', 'queue_fields.c', 'queue_json.c', 'reservations.c', 'sheet.c',
    'node_gres.c', 'slurm_values.c', 'topo.c', 'usage.c',
    dependencies: [launch, jansson],
    implicit_include_directories: false,
  ),
)
