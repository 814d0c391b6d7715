# Meson puts a program beside the file that defines it, so this file gathers them all in build/bin.
foreach name, parts : programs
  # Relocating its tables would be an eighth of a command's whole life. It has no privilege and listens to nobody.
  movable = name != 'berth'
  executable(name, parts[0], dependencies: parts[1], implicit_include_directories: false, pie: movable)
endforeach

shared_module(
  'pam_berth',
  '../src/pam/pam_berth.c',
  name_prefix: '',
  c_args: '-DBERTH_PROGRAM="@0@"'.format(get_option('prefix') / get_option('bindir') / 'berth'),
  dependencies: cc.find_library('pam', has_headers: 'security/pam_ext.h'),
  override_options: 'b_sanitize=none', # sshd has no sanitizer to load it with
)

ln = find_program('ln')
foreach name : [
  'sacct', 'sacctmgr', 'salloc', 'sattach', 'sbatch', 'sbcast', 'scancel', 'scontrol', 'sdiag', 'seff', 'sinfo',
  'sprio', 'squeue', 'sreport', 'srun', 'sshare', 'sstat',
]
  custom_target(name, output: name, command: [ln, '-sf', 'berth', '@OUTPUT@'], build_by_default: true)
endforeach
