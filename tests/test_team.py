"""Members who are logged in to a server, and run jobs on its SSH hosts."""

import json
from contextlib import ExitStack, closing

import pytest

from fake_cloud.server import Reply, Server
from testbed import Muster, wait_for
from testbed.commands import run
from testbed.site import start_server


@pytest.fixture
def log_in(ssh_muster, bed):
    """Gives a new user of the site, with no config, on a machine of their own."""
    ssh_muster.write_config(bed.muster_config(lab=["n1", "n2"]) | {"server": {"places": "ssh"}})
    with ExitStack() as cleanup:

        def user(site, name, *flags, ca=()):
            made = Muster(ssh_muster.folder / name, ssh_muster.prefix)
            cleanup.enter_context(closing(made))
            made("login", site.url, *ca, stdin=site.add_user(name, *flags) + "\r\n")
            return made

        yield user


def test_the_same_commands_work_over_tls(ssh_muster, log_in):
    chain, key = ssh_muster.folder / "crt", ssh_muster.folder / "key"
    run(
        *("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=muster"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-out", chain, "-keyout", key),
    )
    ssh_muster.env |= {"AWS_SECRET_ACCESS_KEY": "the-servers", "COLOUR": "the-servers"}
    site = start_server(ssh_muster, "--cert", chain, "--key", key)
    assert "--ca" in ssh_muster("login", site.url, stdin="x", status=125).stderr
    ada, bo = (log_in(site, name, ca=("--ca", chain)) for name in ("ada", "bo"))
    ada.env |= {"TOKEN": "adas-secret", "COLOUR": "green"}
    ada.write("code/words.txt", "from the work folder")
    script = """cat words.txt; echo; echo $COLOUR ${#TOKEN} $TOKEN $AWS_SECRET_ACCESS_KEY
        ls $MUSTER_CHECKPOINT_DIR; echo 1 > $MUSTER_CHECKPOINT_DIR/saved
        echo weights > $MUSTER_OUTPUT_DIR/model"""
    job = ada.write_job(name="tune", where="ssh/lab", workdir="code", secrets=["TOKEN"], run=script)

    assert "valid" in ada("check", job).stdout
    assert "job.yaml:1:" in ada("check", ada.write("bad/job.yaml", "nodez: 2"), status=2).stderr
    assert ada.json("plan", job)["candidates"][0]["target"].startswith("ssh")
    ran = ada("run", job, "--env", "COLOUR")
    assert ran.lines[0] == "from the work folder"
    assert ran.lines[1].startswith("green 11 ")
    assert "adas-secret" not in ran.stdout
    assert "the-servers" not in ran.stdout
    ada("get", "tune", "got")
    assert (ada.cwd / "got/model").read_text() == "weights\n"
    assert "saved" in ada("resume", "tune").lines

    assert [shown["user"] for shown in bo.json("ps", "--all")] == ["ada"] * 2
    assert "from the work folder" in bo("logs", "tune").stdout
    assert "succeeded" in bo("top", "tune").stdout
    for refused in (("get", "tune", "got"), ("resume", "tune"), ("team", "list")):
        bo(*refused, status=125)
    ada.write(".env", "KEY=adas-other-secret\nSIZE=7")
    ada.write(
        "task.yaml", "secrets: {KEY: null}\nrun: echo $(ls -A) $KEY $SIZE $SKYPILOT_NUM_NODES"
    )
    task = ada("run", "task.yaml", "--where", "ssh/lab", "--env-file", ".env")
    assert task.lines == ["*** 7 1"]
    assert "through the server" in ada("exec", "tune", status=2).stderr
    assert not (ada.home / "muster.db").exists()
    ada("logout")
    assert ada.json("ps", "--all") == []


def test_following_outlasts_the_server_and_only_the_owner_cancels(ssh_muster, bed, log_in):
    site = start_server(ssh_muster, stack=bed.client)
    ada, bo = log_in(site, "ada"), log_in(site, "bo")
    count = "i=0; while sleep 0.1; do i=$((i + 1)); echo $i; done"
    following = ada.start("run", "--where", "ssh/lab", "--name", "count", "--", "sh", "-c", count)
    following.wait_for_output("\n3\n")
    site.process.kill()
    ssh_muster.kill_controller()
    site.restart()
    following.wait_for_output("\n40\n")
    assert "only the member who submitted" in bo("cancel", "count", status=125).stderr
    ada("cancel", "count")
    lines = following.wait(status=130).lines
    assert lines == [str(number + 1) for number in range(len(lines))]

    table = bo("run", "--where", "ssh/lab", "--sweep", "LR=1,2", "--", "true").stdout
    assert table.count("succeeded") == 2


def test_a_monthly_budget_bounds_all_of_a_users_runs(ssh_muster, bed, log_in):
    heard = []

    def hear(request):
        heard.append(json.loads(request.body))
        return Reply(204)

    with closing(Server(bed.client.listen("127.0.0.1"), hear)) as receiver:
        config = bed.muster_config(lab=["n1", "n2"])
        config["ssh"]["pools"]["lab"]["usd_per_hour"] = 3600
        config["server"] = {
            "places": "ssh/lab",
            "webhooks": {"url": receiver.url, "events": ["budget"]},
        }
        ssh_muster.write_config(config)
        ada = log_in(start_server(ssh_muster), "ada", "--budget", "1000")
        job = ada.write_job(where="ssh/lab", run="sleep 999")

        assert "not agreed" in ada("run", job, status=2).stderr
        assert "monthly budget" in ada("run", job, "-y", "--budget", "1001", status=2).stderr
        first = ada.submit(job, "-y", "--budget", "900")
        assert "monthly budget" in ada("extend", first, "--budget", "+101", status=2).stderr
        second = ada.submit(job, "-y")
        assert 99 <= ada.json("show", second)["limits"]["budget"] <= 100
        assert "monthly budget" in ada("run", job, "-y", "--budget", "1", status=2).stderr
        wait_for(lambda: ada.json("show", first)["usd"] > 1, "some spending")
        ada("cancel", first, second)

        spent = ssh_muster.json("team", "list")["users"][0]["spent_usd"]
        assert spent == pytest.approx(ada.json("cost")["total"]["usd"])
        ssh_muster("team", "set", "ada", "--budget", f"{spent + 2:.2f}")
        ada("run", job, "-y", status=124)
        ssh_muster("team", "set", "ada", "--budget", f"{spent:.2f}")
        wait_for(lambda: any("run" in body for body in heard), "news of the run's budget")
        wait_for(lambda: any(body.get("user") == "ada" for body in heard), "news of the user's", 70)
