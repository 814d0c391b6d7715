format = declare_dependency(
  dependencies: [launch, jansson],
  link_with: static_library(
    'format',
    'columns.c', 'explanation.c', 'html.c', 'json.c', 'json_list.c', 'node_gres.c', 'sheet.c', 'slurm_values.c',
    'usage.c', 'gpus/bookings.c', 'gpus/gpu_table.c', 'gpus/gpus_json.c', 'gpus/part_table.c', 'gpus/topo.c',
    'jobs/accounting_fields.c',
    'jobs/accounting_json.c', 'jobs/cpu_freq_fields.c', 'jobs/efficiency.c', 'jobs/job_record.c', 'jobs/job_resources.c', 'jobs/job_rows.c',
    'jobs/job_usage.c', 'jobs/job_values.c', 'jobs/queue_fields.c', 'jobs/queue_json.c', 'nodes/cluster_json.c',
    'nodes/node_fields.c', 'nodes/license_record.c', 'nodes/node_record.c', 'nodes/node_states.c', 'nodes/reservations.c',
    dependencies: [launch, jansson],
    implicit_include_directories: false,
  ),
)
