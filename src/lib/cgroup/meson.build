cgroup = declare_dependency(
  dependencies: base,
  link_with: static_library(
    'cgroup',
    'cgroup.c', 'control.c', 'devices.c', 'dmem.c', 'survey.c',
    dependencies: base,
    implicit_include_directories: false,
  ),
)
