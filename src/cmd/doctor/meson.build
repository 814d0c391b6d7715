programs += {
  'berth-doctor': [
    files(
      'detect.c', 'exam.c', 'findings.c', 'joined.c', 'machines.c', 'main.c', 'rounds.c', 'texts.c',
      'fixes/edits.c', 'fixes/gpu_lines.c',
      'rules/counts.c', 'rules/folding.c', 'rules/gpu_rules.c', 'rules/site_rules.c',
    ),
    [conf, format, output, wire, sched, hwfiles],
  ],
}
