programs += {
  'berth-doctor': [
    files(
      'detect.c', 'exam.c', 'findings.c', 'joined.c', 'machines.c', 'main.c', 'rounds.c', 'texts.c',
      'fixes/edits.c', 'fixes/gpu_lines.c',
      'host/containers.c', 'host/host.c', 'host/nvidia.c', 'host/services.c', 'host/state_folder.c', 'host/visit.c',
      'host/gpu_limits.c', 'host/launching.c',
      'rules/counts.c', 'rules/folding.c', 'rules/gpu_rules.c', 'rules/site_rules.c',
    ),
    [cmd_common, conf, format, output, wire, sched, hwfiles, node],
  ],
}
