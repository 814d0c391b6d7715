launch = declare_dependency(
  dependencies: model,
  link_with: static_library(
    'launch',
    'bind_options.c', 'binding.c', 'container.c', 'container_runtimes.c',
    'cpu_binding.c', 'environment.c', 'gpu_memory.c', 'het_variables.c', 'option_variables.c', 'pattern.c',
    'resized.c', 'rlimits.c', 'task_binding.c', 'visibility.c',
    'cpu_freq.c', 'mem_bind.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)
