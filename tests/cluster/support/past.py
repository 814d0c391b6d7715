"""A made-up history, written straight into the database of a cluster that is down. A million jobs take seconds."""

import random
import sqlite3
import subprocess
import time
from contextlib import closing

from wire import record_class

COLUMNS = {"specs": "id, record", "jobs": "id, array_id, spec_id, uid, end_time, record",
           "attempts": "id, attempt, array_id, spec_id, uid, end_time, record",
           "steps": "job_id, attempt, id, running, record"}
OWNERS = range(50000, 50100)
DAY = 86400


class Past:
    """Rows that have yet to be written. Jobs get ids from 1 up."""

    def __init__(self):
        self.rows = {table: [] for table in COLUMNS}
        self.last_id = 0
        self.spec, self.job, self.step = map(record_class, ["JobSpec", "Job", "Step"])
        # Packed records of one type, joined, read as one. So what all have in common is packed once.
        self.usual_spec = self.spec(work_dir="/home/someone/work", submit_dir="/home/someone/work", submit_host="login",
                                    command="/home/someone/work/train.sh", partition="main", group="users",
                                    submit_line="sbatch --gres=gpu:1 train.sh").SerializeToString()
        share = {"node": "n1", "tasks": 1, "cpus": [0, 1], "mem_mb": 1000, "gpus": [{"type": "a100"}], "ended": True}
        self.usual_job = self.job(partition="main", asked_nodes=1, asked_tasks=1, asked_cpus=2, asked_gpus=1,
                                  node_allocs=[share], batch_usage={"user_us": 123456}).SerializeToString()
        self.usual_step = self.step(name="python", state=3, tasks=1, submit_line="srun python train.py", node_allocs=[
            {"node": "n1", "ranks": [0], "cpus": 2, "ended": True}], usage={"user_us": 99999999}).SerializeToString()

    def add(self, end, uid=0, name="job", seconds=60, tasks=0, attempts=1, steps=1):
        """A job, or an array of so many tasks, that completed at `end`. Returns its id."""
        first = self.last_id + 1
        spec = self.spec(uid=uid, gid=uid, user=f"user{uid}", name=name, array_count=tasks)
        self.rows["specs"].append((first, self.usual_spec + spec.SerializeToString()))
        for task in range(max(tasks, 1)):
            self.last_id += 1
            for attempt in range(attempts):
                self._add_run(first, first if tasks else None, task, uid, attempt, attempt == attempts - 1,
                              end - (attempts - attempt) * seconds, seconds, steps)
        return first

    def _add_run(self, spec_id, array_id, task, uid, attempt, is_last, start, seconds, steps):
        job_id, end = self.last_id, start + seconds
        record = self.usual_job + self.job(
            id=job_id, attempt=attempt, array_id=array_id, array_task=task, state=3 if is_last else 9,
            submit_time=start - 5, eligible_time=start - 5, start_time=start, end_time=end,
            time_limit_min=seconds // 60 + 1).SerializeToString()
        if is_last:
            self.rows["jobs"].append((job_id, array_id, spec_id, uid, end, record))
        else:
            self.rows["attempts"].append((job_id, attempt, array_id, spec_id, uid, end, record))
        for step in range(steps):
            own = self.step(job_id=job_id, attempt=attempt, id=step, start_time=start, end_time=end)
            self.rows["steps"].append((job_id, attempt, step, 0, self.usual_step + own.SerializeToString()))

    def add_year(self, count):
        """So many jobs that all differ, of 100 owners, over the year until an hour ago. One in 100 was requeued."""
        dice, last_end = random.Random(1), int(time.time()) - 3600
        for left in reversed(range(count)):
            self.add(last_end - left * 365 * DAY // count, dice.choice(OWNERS), f"job{dice.getrandbits(40)}",
                     dice.randint(10, 20000), attempts=1 + (left % 100 == 0))
        return self

    def write(self, cluster, server=None):
        """`server` is the PostgreSQL whose latest database is the cluster's."""
        if server:
            self._write_to_postgres(server)
            return
        with closing(sqlite3.connect(cluster.state / "berth.db")) as database, database:
            database.execute("PRAGMA synchronous = OFF")
            for table, columns in COLUMNS.items():
                marks = ", ".join("?" for _ in columns.split(","))
                database.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", self.rows[table])

    def _write_to_postgres(self, server):
        def show(value):
            return "\\\\x" + value.hex() if isinstance(value, bytes) else "\\N" if value is None else str(value)

        for table, columns in COLUMNS.items():
            copy = f"SET session_replication_role = replica; COPY {table} ({columns}) FROM STDIN"
            lines = "".join("\t".join(map(show, row)) + "\n" for row in self.rows[table])
            subprocess.run(server.client("psql", "-Xq", "-c", copy, server.database), input=lines.encode(),
                           check=True)
        server.sql("ANALYZE", server.database)
