# Meson puts a program beside the file that defines it, so this file gathers them all in build/bin.
foreach name, parts : programs
  executable(name, parts[0], dependencies: parts[1], implicit_include_directories: false)
endforeach

ln = find_program('ln')
foreach name : [
  'sacct', 'sacctmgr', 'salloc', 'sbatch', 'scancel', 'scontrol', 'sdiag', 'seff', 'sinfo', 'sprio', 'squeue',
  'sreport', 'srun', 'sshare', 'sstat',
]
  custom_target(name, output: name, command: [ln, '-sf', 'berth', '@OUTPUT@'], build_by_default: true)
endforeach
