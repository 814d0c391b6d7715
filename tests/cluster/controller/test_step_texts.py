"""What a step stores of its own texts is bounded."""

from wire import dial, frame, kind_of


def test_a_long_name_is_cut_between_characters_and_the_step_runs(cluster):
    job = cluster.stay()
    assert cluster.out("srun", "--jobid", job, "-J", "x" + "é" * 50000, "echo", "ran") == "ran"
    assert cluster.history("JobName", "-j", f"{job}.0") == ["x" + "é" * 511]


def test_a_long_command_line_is_cut_whoever_sends_it(cluster):
    job = cluster.stay()
    with dial(cluster) as line:
        answer = line.ask(step_create={"job_id": job, "spec": {"name": "long", "submit_line": "x" * 200000}})
    assert answer.step_created.step.submit_line == "x" * 4096


def test_a_long_gpu_freq_is_refused(cluster):
    job = cluster.stay("--gpus=1")
    assert "too long" in cluster.refusal("srun", "--jobid", job, "--gpu-freq=" + "high," * 9000 + "low", "true")


def test_more_steps_than_one_message_holds_are_all_listed(cluster):
    job, count, batch = cluster.stay(), 7000, 100
    cluster.run("srun", "--jobid", job, "true")  # the job is then ready, so no request has to wait
    request = frame(step_create={"job_id": job, "overlap": True,
                                 "spec": {"name": "x" * 1024, "submit_line": "x" * 4096}})
    with dial(cluster) as line:
        for _ in range(count // batch):
            line.put(request * batch)
            assert {kind_of(line.next()) for _ in range(batch)} == {"step_created"}
        assert len(cluster.history("JobID", "-a")) == count + 3
        assert "runs on n1" in cluster.out("berth", "why", job)
