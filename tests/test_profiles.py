"""`profile`, with the real Nsight Systems and PyTorch, on CPUs."""

import json
import os
import subprocess

import pytest

from testbed import require_torch
from testbed.needs import FRAMEWORKS, require_installed

NSIGHT = FRAMEWORKS / "nsight"
UNTIL_PROFILED = 'until ls "$MUSTER_PROFILE_DIR" | grep -q rank-1; do sleep 0.1; done'
TRAINER = """
    import os, time, torch
    torch.set_num_threads(1)
    while not os.listdir(os.environ["MUSTER_PROFILE_DIR"]):
        torch.ones(8, 8) @ torch.ones(8, 8)
        time.sleep(0.01)
    print("went on")
"""


def profiles(muster):
    muster("get", muster.latest()["id"], "got")
    return {path.name: path for path in (muster.cwd / "got/profiles").iterdir()}


@pytest.fixture
def nsys(muster):
    require_installed(NSIGHT)
    muster.env |= {"PATH": f"{NSIGHT}/bin:{muster.env['PATH']}", "TMPDIR": str(muster.folder)}


@pytest.mark.usefixtures("nsys")
def test_a_job_under_nsight_still_saves_when_it_is_cancelled(muster):
    save = "sleep 1; echo 1 > $MUSTER_CHECKPOINT_DIR/state; exit 0"
    run = f"trap '{save}' TERM; echo ready; while :; do sleep 0.1 & wait; done"
    run_id = muster.submit_job(profile={"trace": "osrt"}, run=run)
    muster.wait_for_log(run_id, "ready", 60)
    muster("cancel", run_id)
    assert muster.json("show", run_id)["checkpoint"]


@pytest.mark.usefixtures("nsys")
def test_nsight_profiles_the_chosen_rank_which_goes_on_and_keeps_its_status(muster):
    profile = {"ranks": [1], "delay": "0s", "duration": "1s", "trace": ["osrt"]}
    run = f"[ $RANK = 1 ] || exit 0; {UNTIL_PROFILED}; echo went on; exit 7"
    ran = muster.run_job(launcher="torch", processes_per_node=2, profile=profile, run=run, status=7)
    assert "went on" in ran.stdout
    ((name, report),) = profiles(muster).items()
    assert name == "rank-1-attempt-0.nsys-rep"
    export = [NSIGHT / "bin/nsys", "export", "--type=sqlite", f"--output={report}.db", report]
    subprocess.run(export, check=True, capture_output=True, env=os.environ | muster.env)


def test_without_nsight_the_job_runs_and_says_so(muster):
    assert "this rank is not profiled" in muster.run_job(profile=True, run="true").stdout


def test_pytorch_is_profiled_without_a_change_to_the_script(muster):
    muster.write("train.py", TRAINER)
    profile = {"tool": "torch", "ranks": 1, "delay": "0s", "duration": "1s"}
    run = f"[ $RANK = 1 ] || exit 0; {require_torch()} train.py"
    ran = muster.run_job(launcher="torch", processes_per_node=2, profile=profile, run=run)
    assert "went on" in ran.stdout
    ((name, trace),) = profiles(muster).items()
    assert name == "rank-1-attempt-0.pt.trace.json"
    whole = json.loads(trace.read_text())
    events = whole if isinstance(whole, list) else whole["traceEvents"]  # It is one without Kineto.
    assert "aten::matmul" in {event["name"] for event in events}


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ({"ranks": [2]}, "no rank 2"),
        ("nvprof", "unknown profiler"),
        ({"trace": "cuda; rm"}, "nothing to trace"),
        ({"tool": "torch", "trace": "cuda"}, "only for `nsys`"),
    ],
)
def test_a_mistake_is_named(muster, profile, cause):
    job = muster.write_job(nodes=2, profile=profile, run="true")
    assert cause in muster("check", job, status=2).stderr
