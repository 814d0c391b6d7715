programs += {
  'berth-doctor': [
    files(
      'counts.c', 'detect.c', 'edits.c', 'exam.c', 'findings.c', 'folding.c', 'gpu_lines.c', 'gpu_rules.c', 'joined.c',
      'machines.c', 'main.c', 'site_rules.c', 'texts.c',
    ),
    [conf, format, output, wire, sched, hwfiles],
  ],
}
