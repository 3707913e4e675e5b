"""The HTTP API of `muster server`: who may call what, its limits, webhooks and backups."""

import hashlib
import hmac
import io
import json
import re
import socket
import subprocess
import tarfile
from contextlib import closing

import pytest
from openapi_spec_validator import validate
from prometheus_client.parser import text_string_to_metric_families

from fake_cloud.server import Reply, Server
from testbed import Muster, wait_for
from testbed.gpus import BUSY, fit_gpus
from testbed.muster import REPOSITORY
from testbed.site import OPENAPI, start_server

ROLES = ("viewer", "member", "admin")
ROUTES = [
    (method.upper(), path, operation["x-role"])
    for path, operations in OPENAPI["paths"].items()
    for method, operation in operations.items()
]


@pytest.fixture
def site(muster):
    """Its `token` is an admin's, who may run on the server's own machine."""
    site = start_server(muster)
    site.token = site.add_user("root", "--role", "admin")
    return site


def tar_of(**files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""  # noqa: PLW2901
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_the_document_is_valid_and_has_every_route(site):
    validate(OPENAPI)
    assert site("GET", "openapi.json", site.token).json() == OPENAPI
    table = (REPOSITORY / "src/cli/web/site.cc").read_text()
    served = re.findall(r'{"([A-Z]+)", "(/\S+)", (\w+),', table)
    assert sorted(served) == sorted((m, re.sub(r"{\w+}", "*", p), role) for m, p, role in ROUTES)


def test_every_route_refuses_strangers_and_each_role_below_its_own(site):
    tokens = {role: site.add_user(role, "--role", role) for role in ROLES}
    for method, pattern, least in [*ROUTES, ("POST", "/internal/controller", "viewer")]:
        path = re.sub(r"{\w+}", "nothing", pattern)
        for token in (None, "muster_wrong"):
            assert site(method, path, token).status == 401, path
        for role, token in tokens.items():
            is_allowed = ROLES.index(role) >= ROLES.index(least)
            expected = (200, 400, 404) if is_allowed else (403,)
            assert site(method, path, token).status in expected, (role, method, path)


def test_all_may_read_a_run_but_only_its_owner_may_act_on_it(site):
    member, viewer = site.add_user("bo"), site.add_user("cy", "--role", "viewer")
    body = {
        "job": {"secrets": ["KEY"], "run": "echo $KEY; sleep 99"},
        "secrets": {"KEY": "hush-hush"},
    }
    run_id = site("POST", "runs", site.token, body).json()["runs"][0]["id"]
    assert site("GET", f"runs/{run_id}/logs?wait=30", viewer).json()["lines"]
    for path in (f"runs/{run_id}", f"runs/{run_id}/logs", f"runs/{run_id}/metrics", "runs", "cost"):
        for token in (member, viewer):
            answer = site("GET", path, token)
            assert answer.status == 200
            assert b"hush-hush" not in answer.body
    for method, action in [
        *(("POST", action) for action in ("cancel", "extend", "resume")),
        *(("GET", action) for action in ("outputs", "checkpoint")),
    ]:
        assert site(method, f"runs/{run_id}/{action}", member).status == 403
    extended = site("POST", f"runs/{run_id}/extend", site.token, {"restarts": 2}).json()
    assert (extended["state"], extended["limits"]["restarts"]) == ("running", 2)
    site("POST", f"runs/{run_id}/cancel", site.token)
    assert site.wait(viewer, run_id)["state"] == "cancelled"

    entries = site("GET", "audit", site.token).json()["entries"]
    deeds = [(each["user"], each["action"], each["status"]) for each in entries]
    assert deeds[0] == ("root", "cancel", 200)
    assert {("bo", "cancel", 403), ("root", "submit", 201), (None, "add_user", 201)} <= set(deeds)


def test_tokens_are_stored_hashed_and_can_be_revoked(site, muster):
    first = site.add_user("bo")
    second = muster("team", "token", "bo").stdout.strip()
    stored = b"".join(path.read_bytes() for path in muster.home.glob("team.db*"))
    assert first.split("_")[2].encode() not in stored
    muster("team", "revoke", first)
    assert [site("GET", "me", token).status for token in (first, second)] == [401, 200]
    assert first not in muster("team", "audit").stdout
    muster("team", "set", "bo", "--role", "viewer", "--budget", "$1,500")
    assert re.search(r"bo +viewer +\$1,?500", muster("team", "list").stdout)
    muster("team", "remove", "bo")
    assert site("GET", "me", second).status == 401


def test_a_member_reaches_neither_the_servers_machine_nor_its_files_or_variables(muster):
    outside = muster.folder / "outside.json"
    outside.write_text('{"num_hidden_layers": "leaked"}')
    muster.env["SERVER_KEY"] = "leaked"
    pools = {name: {"hosts": ["127.0.0.1:1"]} for name in ("lab", "lab2")}
    muster.write_config({"ssh": {"pools": pools}, "server": {"places": ["ssh/lab", "local"]}})
    site = start_server(muster)
    member = site.add_user("bo")
    links = tar_of(**{"link.json": str(outside), "sub/config.json": str(outside)})
    folder = site("POST", "folders", member, links).json()["folder"]

    def refusal(flags=(), **fields):
        job = {"where": "ssh/lab", "run": "true"} | fields
        answer = site("POST", "runs", member, {"job": job, "folder": folder, "flags": flags})
        assert answer.status == 400, answer.body
        assert b"leaked" not in answer.body
        return answer.error

    for where in ("local", "slurm", "ssh/lab2", "aws", ["ssh/lab", "local"]):
        assert "only an admin may run" in refusal(where=where)
    for path in (str(outside), "../" * 20 + str(outside), "./link.json", "./sub"):
        assert "outside the work folder" in refusal(model=path)
    for field in ("checkpoints", "outputs"):
        assert "outside the work folder" in refusal(**{field: f"file://{muster.home}"})
    assert "outside the work folder" in refusal(inputs={"home": f"file://{muster.home}"})
    assert "cannot be folders" in refusal(inputs={"here": "."})
    assert "only an admin may give" in refusal(ec2={"jump_host": "localhost"})
    assert "SERVER_KEY" in refusal(secrets=["SERVER_KEY"])
    assert "SERVER_KEY" in refusal(["--env", "SERVER_KEY"])
    login = {"username": "bo", "password_env": "SERVER_KEY"}
    assert "SERVER_KEY" in refusal(image="x", registry_auth=login)
    assert "unexpected argument" in refusal([str(outside)])
    assert "takes no `--env-file`" in refusal(["--env-file", str(outside)])
    task = {"run": "true", "resources": {"infra": "ssh/lab"}, "file_mounts": {"/x": str(outside)}}
    answer = site("POST", "runs", member, {"job": task, "folder": folder})
    assert "outside the work folder" in answer.error

    job = {"where": "ssh/lab", "run": "deepspeed t.py --deepspeed link.json", "workdir": "/"}
    checked = site("POST", "checks", member, {"job": job, "folder": folder})
    assert checked.json()["job"]["workdir"].startswith(f"{muster.home}/scratch/")
    escape = site("POST", "folders", member, tar_of(**{"../x": b""})).json()["folder"]
    assert "leads outside" in site("POST", "checks", member, {"folder": escape}).error
    assert "no such" in site("POST", "checks", site.add_user("cy"), {"folder": folder}).error
    assert site("GET", "runs", member).json()["runs"] == []
    assert list((muster.home / "scratch").iterdir()) == []


def test_requests_are_limited_in_size_and_rate(muster):
    limits = {"requests_per_minute": 12, "request_size": "1KB", "folder_size": "64KB"}
    muster.write_config({"server": limits})
    site = start_server(muster)
    token, other = site.add_user("bo"), site.add_user("cy")
    assert site("POST", "plans", token, {"job": "x" * 2000}).status == 413
    assert site("POST", "plans", token, iter([b"x" * 600] * 2)).status == 413
    assert site("POST", "folders", token, **{"Content-Length": str(2**40)}).status == 413
    packed = subprocess.check_output(["zstd"], input=tar_of(zeros=bytes(10**6)))
    bomb = site("POST", "folders", token, packed).json()["folder"]
    assert site("POST", "checks", token, {"folder": bomb}).status == 413
    assert site("POST", "plans", token, "[" * 900).status == 400
    assert site("POST", "/internal/controller", token, b"\x81" * 16_000).status == 400
    with site.connect() as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nX: " + b"x" * 20_000)
        assert connection.recv(100).startswith(b"HTTP/1.1 400")

    assert 429 in {site("GET", "me", token).status for _ in range(12)}
    assert 429 in {site("GET", "me", "guess").status for _ in range(80)}
    assert site("GET", "me", other).status == 200


def test_runs_are_listed_by_the_page_and_a_repeated_submission_is_one_run(site):
    def submit(name):
        body = {"job": {"name": name, "labels": {"odd": len(name) % 2}, "run": "true"}, "key": name}
        return site("POST", "runs", site.token, body).json()["runs"][0]["id"]

    def names(query):
        page = site("GET", f"runs?{query}", site.token).json()
        return [run["name"] for run in page["runs"]], page["next"]

    ids = [submit(name) for name in ("a", "Bb", "bbb", "Bb")]
    assert ids[1] == ids[3]
    assert names("limit=2") == (["bbb", "Bb"], ids[1])
    assert names(f"limit=2&before={ids[1]}") == (["a"], None)
    assert names("search=BB") == (["bbb", "Bb"], None)
    assert names("label=odd%3D1") == (["bbb", "a"], None)
    assert names("user=nobody") == ([], None)
    assert site("GET", "runs?limit=0", site.token).status == 400


def test_prometheus_reads_the_live_runs(muster):
    fit_gpus(muster, BUSY)
    site = start_server(muster)
    token = site.add_user("root", "--role", "admin")
    run_id = site.submit(token, gpus="H100:1", run="echo step 3 loss 1.5; sleep 99")

    def scrape():
        families = text_string_to_metric_families(site("GET", "/metrics", token).body.decode())
        samples = [each for family in families for each in family.samples]
        own = {each.name: each.value for each in samples if each.labels.get("run") == run_id}
        return "muster_gpu_use_percent" in own and own

    gauges = wait_for(scrape, "a sample")
    assert (gauges["muster_gpu_use_percent"], gauges["muster_run_step"]) == (98, 3)
    assert gauges["muster_run_loss"] == 1.5


def test_webhooks_hear_of_recovery_and_end_even_if_either_side_was_down(muster, cues):
    heard = []

    def answer(request):
        heard.append(request)
        return Reply(500 if len(heard) == 1 else 200)

    def bodies(path):
        return [json.loads(each.body) for each in heard[1:] if each.path == path]

    with closing(Server(socket.create_server(("127.0.0.1", 0)), answer)) as receiver:
        muster.env |= {"HOOK_KEY": "key", "SLACK": f"{receiver.url}/slack"}
        hooks = [
            {"url": f"{receiver.url}/json", "secret_env": "HOOK_KEY"},
            {"url_env": "SLACK", "format": "slack", "events": "end"},
        ]
        muster.write_config({"server": {"webhooks": hooks}})
        site = start_server(muster)
        token = site.add_user("root", "--role", "admin")
        run = "[ $MUSTER_ATTEMPT = 0 ] || await down; exit 3"
        run_id = site.submit(token, name="flaky", limits={"restarts": 1}, run=run)
        wait_for(lambda: bodies("/json"), "the news of the restart")
        site.process.kill()
        cues.give("down")
        muster("wait", run_id, status=3)
        site.restart()
        wait_for(lambda: bodies("/slack") and bodies("/json")[-1]["event"] == "end", "the end")

    events = {body["id"]: body["run"]["id"] for body in bodies("/json")}
    assert events == {f"recovery/{run_id}/1": run_id, f"end/{run_id}/0": run_id}
    assert "(flaky) of root failed" in bodies("/slack")[0]["text"]
    signature = hmac.new(b"key", heard[0].body, hashlib.sha256).hexdigest()
    assert heard[0].headers["muster-signature"] == f"sha256={signature}"


def test_the_server_brings_back_a_controller_that_died(site, muster):
    first = wait_for(muster.controller_pid, "a controller")
    muster.kill_controller()
    assert wait_for(muster.controller_pid, "another controller") != first


def test_a_backup_of_a_running_server_can_take_its_place(site, muster):
    run_id = site.submit(site.token, run="echo kept; echo weights > $MUSTER_OUTPUT_DIR/model")
    site.wait(site.token, run_id)
    with closing(Muster(muster.folder / "spare")) as spare:
        spare.home.rmdir()
        muster("team", "backup", spare.home)
        assert "exists" in muster("team", "backup", spare.home, status=2).stderr
        restored = start_server(spare)
        lines = restored("GET", f"runs/{run_id}/logs", site.token).json()["lines"]
        assert [line["text"] for line in lines] == ["kept"]
        packed = restored("GET", f"runs/{run_id}/outputs", site.token).body
        assert b"weights" in subprocess.check_output(["zstd", "-d"], input=packed)


def test_it_listens_beyond_loopback_only_with_tls(muster):
    said = muster("server", "--listen", "192.0.2.1:8443", status=2).stderr
    assert "unencrypted" in said
    assert "unencrypted" in muster("login", "http://192.0.2.1", stdin="token", status=2).stderr
