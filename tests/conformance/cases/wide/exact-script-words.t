How sbatch finds a script and reads its options.

  $ mkdir sub bin; for d in . sub bin; do printf '#!/bin/sh\necho %s\n' $d >$d/job.sh; done; cp bin/job.sh bin/far.sh
  $ for words in job.sh '-D sub job.sh' '-D sub ./job.sh' far.sh; do
  >   scontrol write batch_script "$(PATH=$PATH:$PWD/bin sbatch -H --parsable $words)" - | tail -1; done
  echo .
  echo sub
  echo .
  echo bin

A backslash may end a directive, and #SLURM is an old name for one.

  $ printf '#!/bin/sh\n#SBATCH -J a\\\n#SBATCH -n 2 \\\n#SLURM -t 5\n' >s.sh
  $ squeue -h -j "$(sbatch -H --parsable s.sh 2>/dev/null)" -o '%j %C %l'
  a 2 5:00

Programs give an option and its value as one word, or leave a part empty.

  $ squeue -h -j "$(sbatch -H --parsable '-N 2' '-n 4' '-c 2' '--mem= 1G' s.sh 2>/dev/null)" -o '%D %C %m'
  2 8 1G
  $ for list in ' 1-3' '1, 3' ,2 1-3%; do held_job "-a$list" | fields ArrayTaskId; done
  ArrayTaskId=1-3
  ArrayTaskId=1,3
  ArrayTaskId=2
  ArrayTaskId=1-3
  $ for words in --gpus-per-task=0 '-G 0'; do held_job "$words" | fields JobState; done
  JobState=PENDING
  JobState=PENDING
  $ held_job -o none -e NONE -i none | fields StdIn StdOut StdErr
  StdIn=/dev/null StdOut=/dev/null StdErr=/dev/null

A later --mail-type replaces an earlier one.

  $ for list in END ABORT,END END,NONE ARRAY_TASKS,END; do
  >   held_job --mail-type=BEGIN --mail-type=$list 2>/dev/null | fields MailType; done
  MailType=END
  MailType=END
  MailType absent
  MailType=ARRAY_TASKS,END

A dependency needs all its entries. A job that is unknown has ended, but not in any one way.

  $ for list in afterok:1: afterok::1 afterok:1, 'afterok:1?' afterok:9999 afternotok:9999; do
  >   refused 'dependency problem' held_job -d "$list"; done
  refused
  refused
  refused
  refused
  refused
  refused
  $ for list in afterany:9999 after:9999,aftercorr:9999 'afterok:1?afterany:9999'; do
  >   sbatch -Q -d "$list" -o "ran$((++n))" --wrap 'echo ran'; done; wait_output $'ran\nran\nran' cat ran1 ran2 ran3
  $ scancel -u "$USER"; wait_idle

The last part of the command line holds for all of a script's further components.

  $ printf '#!/bin/sh\n#SBATCH -n1 -t9\n#SBATCH hetjob\n#SBATCH -n2 -p gpu -t8\n#SBATCH hetjob\n#SBATCH -n3\n' >het.sh
  $ sizes() { sbatch -QH "$@" het.sh; squeue -h -o '%i %P %C %l' | sort | cut -d+ -f2; scancel -u "$USER"; wait_idle; }
  $ sizes -t3 -c2
  0 cpu 2 3:00
  1 gpu 4 3:00
  2 cpu 6 3:00
  $ sizes -t3 : -c2
  0 cpu 1 3:00
  1 gpu 4 8:00
  2 cpu 6 8:00
