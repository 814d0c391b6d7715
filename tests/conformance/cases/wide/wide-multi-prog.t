With no count of tasks, the file gives one. %o is a task's place in its line's list, and under * its rank.

  $ run() { cat >mp; srun -Q -l "$@" 2>err | sort; echo "status ${PIPESTATUS[0]}"; sort err; }
  $ printf '%s\n' '2,0-1 echo %t %o' | run --multi-prog mp
  0: 0 1
  1: 1 2
  2: 2 0
  status 0
  $ printf '%s\n' '1 echo one' '* echo %o' | run -n3 --multi-prog mp
  0: 0
  1: one
  2: 2
  status 0

Only single quotes and backslashes quote, only a whole line is a comment, and srun's own arguments are left as they are.

  $ run -n3 --multi-prog mp x%t <<'END'
  > # a comment
  > 0 echo '%t  a' "%t" a#b # c
  >
  > 1 echo $HOME a\ \ b \%t
  > 2 echo one \
  > two
  > END
  0: %t  a "0" a#b # c x%t
  1: $HOME a  b %t x%t
  2: one two x%t
  status 0

Each task needs one line, and one only.

  $ echo '0 true' | run -n2 --multi-prog mp
  status 1
  srun: error: Configuration file mp invalid, no record for task id 1
  $ echo '0-5 true' | run -n2 --multi-prog mp
  status 1
  srun: error: Invalid task id, 5 >= ntasks
  srun: error: Line 1 of configuration file mp invalid
  $ printf '%s\n' '0 true' '0-1 true' | run -n2 --multi-prog mp
  status 1
  srun: error: Duplicate record for task 0
  srun: error: Line 2 of configuration file mp invalid
  $ printf '%s\n' '* true' '0 true' | run -n2 --multi-prog mp
  status 1
  srun: error: Line 2 of configuration file mp invalid
  srun: error: Task range specification with asterisk must be last
  $ echo '1-0 true' | run -n2 --multi-prog mp
  status 1
  srun: error: Invalid task range, 1-0
  srun: error: Line 1 of configuration file mp invalid
  $ echo '0' | run -n1 --multi-prog mp
  status 1
  srun: error: Line 1 of configuration file mp invalid
