hwloc = dependency('hwloc', version: '>= 2.0')

# Apart, so that the supervisor can have it without hwloc.
emulated_loads = declare_dependency(
  dependencies: base,
  link_with: static_library('emulated_loads', 'emulated_loads.c', dependencies: base, implicit_include_directories: false),
)

gpu = declare_dependency(
  dependencies: [emulated_loads, model, hwloc],
  link_with: static_library(
    'gpu',
    'amd.c', 'amd_clocks.c', 'amd_ranges.c', 'amdsmi.c', 'emulated.c', 'machine.c', 'nvidia_files.c', 'nvml.c',
    'nvml_cards.c', 'nvml_clocks.c', 'nvml_events.c', 'nvml_health.c', 'nvml_library.c', 'nvml_links.c', 'pci.c',
    'nvml_limits.c', 'nvml_processes.c', 'rsmi.c', 'vendor.c',
    dependencies: [emulated_loads, model, hwloc],
    implicit_include_directories: false,
  ),
)
