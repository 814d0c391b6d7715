What job_submit.lua is shown of --cpu-freq.

  $ held_job -J clocks > /dev/null
  sbatch: least=fffffffe most=fffffffe governor=fffffffe
  $ for f in 2400000 low medium highm1 high low-high 1000000-2000000:OnDemand; do held_job -J clocks --cpu-freq=$f > /dev/null; done
  sbatch: least=fffffffe most=249f00 governor=80800000
  sbatch: least=fffffffe most=80000001 governor=80800000
  sbatch: least=fffffffe most=80000002 governor=80800000
  sbatch: least=fffffffe most=80000004 governor=80800000
  sbatch: least=fffffffe most=80000003 governor=80800000
  sbatch: error: You must explicitly choose a governor when defining a range. Please specify only one value for the desired frequency (p1) or choose a specific governor (p3).
  sbatch: error: Invalid --cpu-freq argument
  sbatch: least=f4240 most=1e8480 governor=84000000
  $ for g in Conservative OnDemand Performance PowerSave SchedUtil; do held_job -J clocks --cpu-freq=$g > /dev/null; done
  sbatch: least=fffffffe most=fffffffe governor=88000000
  sbatch: least=fffffffe most=fffffffe governor=84000000
  sbatch: least=fffffffe most=fffffffe governor=82000000
  sbatch: least=fffffffe most=fffffffe governor=81000000
  sbatch: least=fffffffe most=fffffffe governor=80400000
