Where the site keeps accounts, root has one before any is added.

  $ srun -Q show_env SLURM_JOB_ACCOUNT
  SLURM_JOB_ACCOUNT=root
