conf = declare_dependency(
  dependencies: launch,
  link_with: static_library(
    'conf',
    'cgroup_conf.c', 'devices.c', 'gpus.c', 'gres.c', 'gres_lines.c', 'hardware.c', 'hooks.c', 'keys.c', 'lines.c',
    'load.c', 'network.c', 'nodes.c', 'numbering.c', 'partitions.c', 'plugstack_conf.c', 'policy.c', 'problems.c',
    'show.c', 'site_keys.c', 'slices.c', 'slurmdbd_conf.c', 'topology_conf.c', 'wiring.c',
    dependencies: launch,
    implicit_include_directories: false,
  ),
)
