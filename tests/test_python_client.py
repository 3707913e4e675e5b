"""The package in python/, against a real server."""

import sys

import pytest

from muster import Client, MusterError
from testbed.commands import run
from testbed.muster import REPOSITORY
from testbed.site import Site, start_server


@pytest.fixture
def client(muster, cues):
    return Client(Site(muster, "dashboard", "--port", "0").address)


def test_a_sweep_is_submitted_followed_and_waited_for(client, muster, cues):
    muster.write("words.txt", "rate")
    muster.write("data/huge", "")
    muster.write(".musterignore", "data/")
    script = "ls; printf '%s ' $(cat words.txt); await go; echo $LR ${#KEY}; exit $LR"
    job = muster.write_job(name="tune", secrets=["KEY"], run=script)
    runs = [
        client.submit(job, env={"LR": rate}, secrets={"KEY": "12345678"}, flags=["--label=a=b"])
        for rate in (0, 3)
    ]
    with pytest.raises(TimeoutError):
        client.wait(runs[0], timeout=0.1)
    lines = client.logs(runs[1], follow=True)
    assert [next(lines)["text"], next(lines)["text"]] == ["job.yaml", "words.txt"]
    cues.give("go")
    assert [line["text"] for line in lines] == ["rate 3 8"]
    assert [client.wait(each)["exit_code"] for each in runs] == [0, 3]
    assert [line["text"] for line in client.logs(runs[0], tail=1)] == ["rate 0 8"]
    assert len(list(client.runs(labels={"a": "b"}))) == 2

    endless = client.submit({"run": "sleep 99"})
    assert client.metrics(endless)["advice"] == []
    assert client.wait(client.cancel(endless))["state"] == "cancelled"


def test_a_plan_and_a_mistake(client, muster):
    job = {"where": "aws", "model": {"name": "llama-3-8b", "tokens": "1B"}, "run": "true"}
    expected = muster.json("plan", muster.write_job(**job))["candidates"]
    assert client.plan(job)["candidates"] == expected
    with pytest.raises(MusterError, match=r"job\.yaml:1: unknown key `nodez`") as refusal:
        client.submit(muster.write_job(nodez=2))
    assert refusal.value.status == 400
    with pytest.raises(MusterError, match="has a `workdir`"):
        client.submit(muster.write_job(workdir="src", run="true"))


def test_it_installs_with_pip_and_finds_the_login(muster):
    site = start_server(muster)
    muster("login", site.url, stdin=site.add_user("ada"))
    target = muster.folder / "packages"
    offline = ("--no-index", "--no-build-isolation", "--no-compile", "--target", target)
    run(sys.executable, "-m", "pip", "install", *offline, REPOSITORY / "python")
    script = "import muster; print(list(muster.Client().runs()))"
    env = muster.env | {"PYTHONPATH": str(target)}
    assert run(sys.executable, "-c", script, env=env, cwd=muster.cwd).stdout == "[]\n"
    assert (target / "muster/py.typed").exists()
