format = declare_dependency(
  dependencies: model,
  link_with: static_library(
    'format',
    'accounting_fields.c', 'columns.c', 'job_record.c', 'job_resources.c', 'job_rows.c', 'job_values.c',
    'node_fields.c', 'node_record.c', 'queue_fields.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)
