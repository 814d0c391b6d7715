yaml = dependency('yaml-0.1')

conf = declare_dependency(
  dependencies: [launch, statedir],
  link_with: static_library(
    'conf',
    'amend.c', 'cgroup_conf.c', 'conf.c', 'hardware.c', 'loader.c', 'plugstack_conf.c', 'problems.c', 'show.c', 'show_site.c',
    'partition_changes.c',
    'slurmdbd_conf.c', 'topology_conf.c', 'topology_yaml.c', 'yaml_file.c',
    'gres/devices.c', 'gres/former_types.c',
    'gres/gpus.c', 'gres/gres.c', 'gres/gres_lines.c', 'gres/left_out.c',
    'gres/numbering.c', 'gres/slices.c', 'gres/wiring.c', 'slurm_conf/hooks.c', 'slurm_conf/network.c',
    'slurm_conf/nodes.c', 'slurm_conf/partition_sharing.c', 'slurm_conf/partitions.c',
    'slurm_conf/policy.c', 'slurm_conf/settings.c', 'slurm_conf/steps.c',
    'syntax/cgroup_keys.c', 'syntax/keys.c', 'syntax/lines.c', 'syntax/node_keys.c', 'syntax/partition_keys.c',
    'syntax/site_keys.c',
    'slurm_conf/launching.c',
    'namespaces/namespace_options.c', 'namespaces/namespace_yaml.c', 'namespaces/namespaces.c','slurm_conf/power.c',
    dependencies: [launch, statedir, yaml],
    implicit_include_directories: false,
  ),
)
