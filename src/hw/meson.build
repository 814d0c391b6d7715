hwloc = dependency('hwloc', version: '>= 2.0')
expat = dependency('expat')

hw = declare_dependency(
  dependencies: [base, hwloc],
  link_with: static_library('hw', 'machine.c', dependencies: [base, hwloc], implicit_include_directories: false),
)

wiring_files = declare_dependency(
  dependencies: [model, expat],
  link_with: static_library(
    'wiring_files',
    'hwloc_tree.c', 'hwloc_xml.c', 'nvidia_topo.c', 'rocm_topo.c', 'wiring_file.c',
    dependencies: [model, expat],
    implicit_include_directories: false,
  ),
)
