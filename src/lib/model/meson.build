model_sources = []
model_headers = []
foreach name : ['cluster', 'explanation', 'hardware', 'job', 'network', 'policy', 'power']
  generated = custom_target(
    name + '.pb-c',
    input: name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc_command, meson.current_source_dir() / name + '.proto'],
  )
  model_sources += generated[0]
  model_headers += generated[1]
endforeach

model = declare_dependency(
  sources: model_headers,
  dependencies: [base, protobuf],
  link_with: static_library(
    'model',
    'cluster.c', 'config_words.c', 'job_fields.c', 'job_state.c', 'node_state.c', 'record_flags.c',
    'features.c', 'filter.c', 'gpu_freq.c', 'gpu_names.c', 'gpu_parts.c', 'gres.c', 'job.c', 'link_scores.c', 'links.c',
    'tenancy.c','node_counts.c',
    'record.c', 'request.c', 'request_gpu_cpus.c', 'request_gres.c', 'topology.c', 'topology_build.c', 'tres.c', 'usage.c', 'xids.c',
    'launch_rules.c','node_lists.c', 'node_orders.c', 'trigger.c',
    model_sources, model_headers,
    dependencies: [base, protobuf],
    implicit_include_directories: false,
  ),
)
