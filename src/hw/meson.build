hwloc = dependency('hwloc', version: '>= 2.0')

hw = declare_dependency(
  dependencies: [base, hwloc],
  link_with: static_library('hw', 'machine.c', dependencies: [base, hwloc], implicit_include_directories: false),
)
