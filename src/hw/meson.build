hwloc = dependency('hwloc', version: '>= 2.0')
expat = dependency('expat')

gpu_vendors = declare_dependency(
  dependencies: [model, hwloc],
  link_with: static_library(
    'gpu_vendors',
    'amd.c', 'amd_clocks.c', 'emulated.c', 'machine.c', 'nvidia_files.c', 'nvml.c', 'nvml_cards.c', 'nvml_clocks.c',
    'rsmi.c', 'sysfs.c', 'vendor.c',
    dependencies: [model, hwloc],
    implicit_include_directories: false,
  ),
)

cgroups = declare_dependency(
  dependencies: model,
  link_with: static_library(
    'cgroups',
    'cgroup.c', 'cgroup_devices.c', 'cgroup_survey.c', 'sysfs.c',
    dependencies: model,
    implicit_include_directories: false,
  ),
)

wiring_files = declare_dependency(
  dependencies: [model, expat],
  link_with: static_library(
    'wiring_files',
    'hwloc_tree.c', 'hwloc_xml.c', 'lstopo_text.c', 'nvidia_topo.c', 'rocm_topo.c', 'wiring_file.c',
    dependencies: [model, expat],
    implicit_include_directories: false,
  ),
)
