"""`top`, advice and the idle limit. The GPUs are a stand-in's; src/metrics tests each rule."""

import pexpect

from testbed import wait_for
from testbed.gpus import BUSY, IDLE, fit_gpus

TRAIN = """i=0
    while [ $i -lt 100000 ]; do
      i=$((i + 1)); echo "step $i/100000 loss 2.5"; sleep 0.2
    done"""
MODEL = {"name": "llama-3-8b", "seq_len": 2048, "global_batch": 8, "steps": 100_000}


def sampled(muster, run_id, holds, what, timeout=30):
    return wait_for(lambda: holds(top := muster.json("top", run_id)) and top, what, timeout)


def test_top_has_every_gpu_and_node_and_the_jobs_progress(muster):
    fit_gpus(muster, BUSY, BUSY, BUSY, BUSY | {"use": "[N/A]", "reasons": 0x40})
    run_id = muster.submit_job(nodes=2, gpus="H100:2", model=MODEL, run=TRAIN)
    top = sampled(
        muster,
        run_id,
        lambda top: top["mfu"] and [bool(node["latest"]) for node in top["nodes"]] == [True] * 2,
        "steps and samples",
    )
    host = top["nodes"][1]["latest"]
    assert 0 < host["memory_bytes"] < host["memory_total_bytes"]
    assert 0 <= host["cpu_percent"] <= 100
    assert [
        (gpu["index"], gpu["use_percent"], gpu["throttled_percent"]) for gpu in host["gpus"]
    ] == [
        (2, 98, 0),
        (3, None, 100),
    ]
    assert (top["loss"], top["total_steps"]) == (2.5, 100_000)
    assert abs(top["tokens_per_second"] * top["step_seconds"] - 8 * 2048) < 1
    assert abs(top["seconds_left"] - (100_000 - top["step"]) * top["step_seconds"]) < 2
    flops_per_token = top["mfu"] * 4 * 989e12 / top["tokens_per_second"]
    assert 6 * 7.5e9 < flops_per_token < 6 * 8.5e9

    screen = muster.at_terminal(*muster.command("top", run_id))
    for text in ("\x1b\\[\\?1049h", "of 100,000", "650 W / 700 W", "throttled", "q quits"):
        screen.expect(text)
    screen.send("q")
    screen.expect("\x1b\\[\\?1049l")
    screen.expect(pexpect.EOF)
    assert screen.wait() == 0
    assert "\x1b" not in muster("top", run_id).stdout


def test_samples_from_while_the_controller_was_away_are_kept(muster, cues):
    run_id = muster.submit_job(run="cue started; await killed; sleep 5; cue slept")
    cues.wait("started")
    muster.kill_controller()
    cues.give("killed")
    cues.wait("slept")
    muster("wait", run_id)
    assert len(muster.json("top", run_id)["history"]) >= 2


def test_a_wasteful_run_gets_advice_in_dollars_and_a_healthy_one_none(ssh_muster, bed, hosts):
    fit_gpus(ssh_muster, BUSY, BUSY)
    fit_gpus(hosts[0], BUSY, IDLE, IDLE, IDLE)
    config = bed.muster_config(lab=["n1"])
    config["ssh"]["pools"]["lab"]["usd_per_hour"] = 40
    ssh_muster.write_config(config)
    healthy = ssh_muster.submit_job(gpus="H100:2", run=TRAIN)
    wasteful = ssh_muster.submit(
        ssh_muster.write_job(where="ssh/lab", gpus="H100:4", run=TRAIN), "-y"
    )

    top = sampled(ssh_muster, wasteful, lambda top: top["advice"], "advice", 90)
    ((kind, stake),) = [(each["kind"], each["usd_per_hour"]) for each in top["advice"]]
    assert (kind, stake) == ("untouched_gpus", 30)
    assert abs(top["projected_usd"] - top["usd"] - top["seconds_left"] / 90) < 0.05
    assert (
        "never touches 3 of its 4 GPUs (up to $30.00 an hour" in ssh_muster("show", wasteful).stdout
    )
    top = sampled(ssh_muster, healthy, lambda top: top["nodes"][0]["mean"], "enough to go by")
    assert top["advice"] == []


def test_the_idle_limit_ends_only_a_run_whose_gpus_all_do_nothing(muster):
    fit_gpus(muster, IDLE, BUSY, IDLE | {"use": "[N/A]"}, IDLE, IDLE)
    job = {"limits": {"idle": "5s"}, "run": "sleep 1000"}
    partly = muster.submit_job(nodes=2, gpus="H100:1", **job)
    muster.wait_for_state(partly, "running")
    unknown = muster.submit_job(gpus="H100:1", **job)
    muster.wait_for_state(unknown, "running")
    assert "did nothing for 5" in muster.run_job(nodes=2, gpus="H100:1", status=124, **job).stderr
    assert muster.latest()["reason"] == "idle_limit"
    assert [run["state"] for run in muster.json("ps")] == ["running"] * 2


def test_an_idle_limit_needs_gpus(muster):
    said = muster("check", muster.write_job(limits={"idle": "30m"}, run="true"), status=2).stderr
    assert "watches the job's GPUs" in said
