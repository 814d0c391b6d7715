# shellcheck shell=bash disable=SC2016,SC2086
# What the rows of the .txt files use. $C is the command, and $X the option or nothing.
set -o pipefail

idle() {
    until [[ ! $(squeue -ah) ]]; do sleep 0.005; done
}

# Takes out what differs from one run to the next.
steady() {
    sed -E 's/[0-9]{4}-[0-9-]+T[0-9:]+|[A-Z][a-z]{2} [A-Z][a-z]{2} +[0-9]+ [0-9:]+ [0-9]{4}/DATE/g; s/(job( allocation)? |JobId=|StepId=|Job_id=|slurm-)[0-9]+/\1ID/g'
}

# job SCRIPT [OPTION...]: runs it to its end, and prints what it printed.
job() {
    local status=0
    rm -f out
    if [[ $C == sbatch ]]; then
        sbatch -Q -W -o "$PWD/out" "${@:2}" $X --wrap "$1" || status=$?
        cat out 2>/dev/null
    else
        $C -Q "${@:2}" $X sh -c "$1" | sort -u || status=$?
    fi
    idle
    return $status
}

# What the job is given, and what is recorded of it.
got() {
    job 'scontrol -d show job $SLURM_JOB_ID | grep -E "CPU_IDs|Extra=|BatchHost"; echo $SLURM_TASKS_PER_NODE
         squeue -h -j $SLURM_JOB_ID -o "%P %a %q %l %y %j %k %w %W %v %Z"' "$@"
}

# task SCRIPT [OPTION...]: the same as `job`, for the tasks of a step, which inherits its options from the job.
task() {
    echo "$1" >task.sh
    if [[ $C == srun ]]; then job '. ./task.sh' "${@:2}"; else job 'srun sh task.sh | sort' "${@:2}"; fi
}

# What each task sees of a variable.
seen() {
    task "echo \$SLURM_PROCID \$$1" "${@:2}"
}

nodes() {
    job 'echo $SLURM_JOB_NODELIST' "$@"
}

# Submits a job named "own" that stays until `finish`, and waits until it is in the queue.
launch() {
    case $C in
    sbatch) occupy -J own "$@" $X || return ;;
    salloc) salloc -Q -K -J own "$@" $X sleep 600 >/dev/null 2>&1 & ;;
    srun) srun -Q -J own "$@" $X sleep 600 >/dev/null 2>&1 & ;;
    esac
    until squeue -h -n own -o %k | grep -v first >/dev/null; do sleep 0.005; done
}

finish() {
    scancel --me
    wait
    idle
}

# Whether the job starts at once, and if not why.
fate() {
    launch "$@" || return
    squeue -h -n own -o '%T %r %k' | grep -v first | sed s/Prolog/None/
    finish
}

# await COMMAND...: waits until it succeeds, in the run that has the option or key.
await() {
    while [[ $WITH ]] && ! "$@" &>/dev/null; do sleep 0.01; done
}

# Has a job take something until the next is cancelled.
occupy() {
    sbatch -Q -o /dev/null "$@" --wrap 'sleep 600'
}

# held FIELD [OPTION...]: that field of a waiting job.
held() {
    sbatch -Q -b now+1day "${@:2}" $X --wrap true && squeue -h -r -O "$1:60" && scancel --me
}

# Whether node x could ever run such a job.
fits() {
    if sbatch --test-only -pp -N1 -w x "$@" --wrap true &>/dev/null; then echo yes; else echo no; fi
}

# preempts [OPTION...]: what becomes of such a job with all nodes, when one comes to partition p.
preempts() {
    local id
    rm -f ready
    id=$(sbatch --parsable -o /dev/null -N2 --exclusive "$@" --wrap ': >ready; exec sleep 600')
    until [[ -e ready ]]; do sleep 0.005; done
    sbatch -Q -pp -o /dev/null --wrap true
    until squeue -h -t all -j "$id" -o %T | grep -v COMPLETING; do sleep 0.005; done
    finish
}

priority() {
    held PriorityLong "$@"
}

# Whether the site's hook has run once the command has. A job's Epilog runs before it has left the queue.
hooked() {
    rm -f hook.ran
    "$@" && idle && ls hook.* 2>/dev/null
    return 0
}

add_accounts() {
    sacctmgr -Qi add qos brief maxwall=5 2>&1 &&
        sacctmgr -Qi add qos high priority=5 && sacctmgr -Qi add account lab priority=3 qos=normal,high &&
        sacctmgr -Qi add user root,daemon account=lab && sacctmgr -Qi add user bin account=lab partition=main
} >/dev/null

# Jobs 1 and 2 have ended, 3 runs with two steps, and the rest wait.
fill_queue() {
    scontrol create res=r start=now+1day duration=60 users=root nodes=a4 >/dev/null
    scontrol update node=a3 state=drain reason=fan
    sbatch -Q -W -o %j.out -J first -t 5 -C old --mem=2048 --wckey=key --wrap 'srun true'
    sbatch -Q -W -o /dev/null -p other -A lab -q high -t 50 -n2 --wrap false
    scontrol requeuehold 2 && scancel 2
    occupy -w a1 -n2 -L solver --mem=2048 -J runs
    for _ in 1 2; do srun --jobid=3 -n1 --exact --overlap sleep 600 >/dev/null 2>&1 & done
    until [[ $(squeue -h -s -j 3.0,3.1 -o x | wc -l) == 2 ]]; do sleep 0.005; done
    occupy -w a1 --exclusive -p main -a 1-2
    occupy -p main,other -L solver:2 -A lab -q high
    occupy --reservation=r
    as daemon sbatch -Q -H -A lab -p secret --wrap true
    as daemon sbatch -Q -L solver:2 -A lab --wrap true
    occupy -H : -n1
    for event in burst_buffer backup_slurmctld_failure primary_slurmdbd_{failure,resumed_operation} \
        primary_slurmctld_acct_buffer_full; do
        strigger --set "--$event" -p /bin/true
    done
}

as() {
    setpriv --reuid="$1" --regid="$1" --init-groups "${@:2}"
}

# cancels JOB_OPTIONS [SCANCEL_OPTION...]: which of two jobs are left, of which the second has those options.
cancels() {
    occupy -H -J one && occupy -H -J two $1 && scancel "${@:2}" $X <<<$'n\ny' && squeue -h -o %j
    local status=$?
    scancel -u root,daemon
    return $status
}

# signalled [OPTION...]: who hears of a USR1 that is followed by a USR2 for all.
signalled() {
    local id
    rm -f heard ready
    id=$(sbatch --parsable -o /dev/null --wrap 'trap "echo shell >>heard" USR1; trap exit USR2; : >ready; while :; do sleep 0.01; done')
    until [[ -e ready ]]; do sleep 0.005; done
    scancel -s USR1 "$@" $X "$id" && scancel -b -s USR2 "$id" && idle
    cat heard 2>/dev/null
    return 0
}

gpu_settings() {
    job "berth gpus --json | grep -oE '\"(clock_mhz|power_limit_w)\": *[0-9]+' | sort -u" -G1
}

# For a task that something is to end, in the run that has the option or key.
WAITS='while [ "$WITH" ]; do sleep 0.01; done'

# interrupted SIGNAL: what a task hears if its srun gets that signal, and then a USR2.
interrupted() {
    sh -c 'export SRUN=$$; exec srun $X sh -c "$0"' "trap 'echo heard' $1; trap 'echo went on; exit' USR2
        kill -$1 \$SRUN; kill -USR2 \$SRUN; while :; do sleep 0.01; done" 2>/dev/null
    echo "status $?"
    idle
}

# outlasts EXIT_CODE: the first of two tasks exits so. The second would stay, in the run that has the option or key.
outlasts() {
    srun -n2 $X sh -c "[ \$SLURM_PROCID = 0 ] && exit $1; $WAITS; echo ended" 2>/dev/null
    idle
}

# attached [OPTION...]: what sattach shows of two tasks, each of which answers a line of input on both streams.
attached() {
    local id
    rm -f ready.* fed
    id=$(sbatch --parsable -o /dev/null -n2 --wrap "sleep 600 | srun sh -c ': >ready.\$SLURM_PROCID; read -r line
        echo out\$SLURM_PROCID; echo err\$SLURM_PROCID >&2; : >fed'")
    until [[ -e ready.0 && -e ready.1 ]]; do sleep 0.005; done
    sattach $X "$id.0" <<<line 2>&1 | sort | xargs
    finish
}

# sent_libraries COMMAND...: those that it puts beside the file "sent".
sent_libraries() {
    rm -rf sent sent_libs
    "$@" && idle && find . -path './sent_libs/*'
}

# ---- For a clock that stands still ----

# later SECONDS: moves it on, and lets the controller act on that.
later() {
    date -d "$1 seconds" '+%F %T' >"$FAKETIME_TIMESTAMP_FILE.new"
    mv "$FAKETIME_TIMESTAMP_FILE.new" "$FAKETIME_TIMESTAMP_FILE"
    squeue >/dev/null
    squeue >/dev/null
}

states() {
    later 1
    sinfo -hN -p main -o %t | xargs
}

# Has root use a node for an hour.
use_an_hour() {
    add_accounts
    occupy -A lab --exclusive
    later 3600
    finish
}

usage() {
    sshare -nP -A lab -u root -U -o "$1"
}

# How a job ends that has run a minute past its limit. Its node goes by the steady clock, so that is moved too.
overrun() {
    berth down >/dev/null && FAKETIME_DONT_FAKE_MONOTONIC=0 berth up --emulate --conf ../conf &>/dev/null
    sbatch -Q -t 2 -o /dev/null "$@" --wrap 'trap "exit 0" USR1; : >ready; while :; do sleep 0.01; done'
    until [[ -e ready ]]; do sleep 0.005; done
    later 180
    sstat -j 1.batch &>/dev/null # which wakes its supervisor
    scancel -Q -b -s USR1 1 2>/dev/null
    idle
    sacct -nX -j 1 -o State
}

# The nodes that are checked while a2 has a job. Each is checked when it enrols.
checked() {
    until [[ $(wc -l <noted) == 2 ]]; do sleep 0.01; done 2>/dev/null
    : >noted
    occupy -w a2
    later 60
    until grep -q a2 noted && { [[ $WITH ]] || grep -q a1 noted; }; do sleep 0.01; done
    srun -w a1 true
    sort noted
}

# Why a node is drained for a job, if a hook that waits at the gate is given up on.
drains() {
    sbatch -Q -o /dev/null --wrap true
    await sh -c 'sinfo -hR | grep .'
    sinfo -hR -o %E
    : >open
}

# The nodes go off, and a job waits 100 s for one that never comes.
wake_in_vain() {
    later 100
    later 100
    occupy -w a1
    later 1
    later 100
}

# trigger OPTION...: sets one whose program notes its argument.
trigger() {
    strigger --set -p "$PWD/../conf/note" "$@"
}

noted() {
    await test -s noted
    cat noted 2>/dev/null
    return 0
}
