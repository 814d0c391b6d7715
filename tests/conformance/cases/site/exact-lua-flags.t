More of what job_submit.lua is shown.

  $ show() { sbatch -H -J show --comment="$1" "${@:2}" --wrap true 2>&1 | grep -o '[a-zA-Z_0-9]*=.*'; }
  $ for option in -n2 -c2 -Aany -pmain --wckey=a --spread-job --use-min-nodes; do show job.bitflags $option; done
  bitflags=503332864
  bitflags=503349248
  bitflags=469762048
  bitflags=436207616
  bitflags=234881024
  bitflags=503316736
  bitflags=503316992
  $ show job.min_cpus --gpus-per-node=2 --cpus-per-gpu=2
  min_cpus=4
  $ show job.min_cpus,job.pn_min_cpus -O -n4
  min_cpus=1 pn_min_cpus=65534
  $ show job.req_switch,job.wait4switch --switches=1@10
  req_switch=1 wait4switch=600
  $ show slurm.GRES_ENFORCE_BIND,slurm.GRES_DISABLE_BIND,slurm.NICE_OFFSET,slurm.ESLURM_INVALID_CPU_COUNT
  GRES_ENFORCE_BIND=16 GRES_DISABLE_BIND=524288 NICE_OFFSET=2147483648 ESLURM_INVALID_CPU_COUNT=2069
  $ srun -I -J show --comment=job.immediate true 2>&1 | grep -o 'immediate=.'
  immediate=1
  $ scancel --me; wait_idle
