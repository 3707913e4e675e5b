"""Services on this machine and on SSH hosts, behind Muster's own gateway."""

import os
import signal
import socket
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from testbed import build_image, require_torch, wait_for
from testbed.muster import REPOSITORY
from testbed.resources import FILE, actions, apply, declare, destroy, outputs
from testbed.services import BROKEN, destroying, serve, tell_a_story, under_load, versions, words


@pytest.fixture
def user(muster):
    with destroying(muster):
        yield muster


def client_of(muster, token=None):
    """Gives a function that posts a text, and gives the status and the answer."""
    made = outputs(muster)["service/echo"]
    token = Path(made["token_file"]).read_text() if token is None else token

    def post(text="hi"):
        with closing(HTTPConnection(made["url"].removeprefix("http://"), timeout=60)) as link:
            link.request("POST", "/predict", text, {"Authorization": f"Bearer {token}"})
            answer = link.getresponse()
            return f"{answer.status} {answer.read().decode()}"

    return post


def pids_in(answers):
    return {int(each.split()[3]) for each in answers}


def wait_for_replicas(muster, count):
    wait_for(lambda: versions(muster)[0]["replicas"] == count, f"{count} replicas", 60)


def test_the_quickstart_is_trained_served_and_leaves_nothing(user):
    require_torch()
    story = tell_a_story(user)
    assert (story[:10], len(story)) == ("The keeper", 210)
    refused = user("call", "storyteller", "-d", '{"prompt": "~"}', status=1)
    assert "HTTP 400: the model has never seen '~'" in refused.stderr
    assert "serving on port" in user("logs", "storyteller").stdout
    assert "service/storyteller" in user("ps").stdout
    assert "service/storyteller" in user("cost").stdout
    assert actions(user) == {}
    destroy(user)
    assert user.json("ps") == user.json("ps", "--resources") == []
    assert list(user.home.glob("services/*")) == []


def test_a_changed_script_is_shown_from_where_it_differs(user):
    script = "true\n: {}\nexec python3 -m http.server -b 127.0.0.1 $PORT"
    service = {"kind": "service", "name": "files", "where": "local", "health": "/"}
    user.write_job(**service, run=script.format("old"))
    assert "true ... (3 lines)" in user("apply", "job.yaml", "--yes").stderr
    user.write_job(**service, run=script.format("new"))
    assert "from line 2: : old ... (2 lines) -> : new" in user("diff", "job.yaml").stdout


def test_it_is_on_loopback_and_needs_its_token_unless_told_otherwise(user):
    serve(user)
    assert outputs(user)["service/echo"]["url"].startswith("http://127.0.0.1:")
    assert client_of(user)().startswith("200 one")
    assert client_of(user, "guess")().startswith("401")
    assert user("call", "echo", "--path", "/health").stdout == "/health"
    assert user("call", "echo", stdin="it's $(this)").stdout.endswith(" it's $(this)")
    assert "HTTP 500" in user("call", "echo", "-d", "fail", status=1).stderr
    serve(user, auth=False)
    assert client_of(user, "")().startswith("200 one")


def test_an_update_under_load_drops_no_request_and_lets_a_stream_end(user):
    serve(user, replicas=2)
    stream = user.start("call", "echo", "-d", "slow")
    stream.wait_for_output("one - ")  # While its end is still to come.
    with under_load(client_of(user)) as answers:
        file = (user.cwd / FILE).read_text()
        user.write(FILE, file.replace("WORD: one", "WORD: two"))
        update = user.start("apply", FILE, "--yes")
        wait_for(lambda: sum("two" in each for each in answers) > 20, "the new version", 60)
        user.write("gate", "")
        assert "one -> two" in update.wait().stderr
    assert stream.wait().stdout.endswith("slow")
    assert {each[:7] for each in answers} == {"200 one", "200 two"}
    assert (words(user), len(versions(user)), len(user.json("ps"))) == (["two"], 1, 2)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_replica_is_replaced(user, blow):
    serve(user, replicas=2, timeout="2s")
    post = client_of(user)
    victim, survivor = pids_in(post() for _ in range(10))
    os.kill(victim, blow)
    if blow == signal.SIGKILL:
        assert pids_in(post() for _ in range(5)) == {survivor}

    def has_newcomer():
        answer = post()
        return answer.startswith("200") and pids_in([answer]) != {survivor}

    wait_for(has_newcomer, "a new replica", 60)
    wait_for(lambda: not Path(f"/proc/{victim}").exists(), "the old one to go", 60)


def test_a_canary_gets_its_share_until_it_is_promoted_or_withdrawn(user):
    serve(user)
    serve(user, word="two", canary="20%")
    post = client_of(user)
    assert Counter(post()[4:7] for _ in range(50)) == {"one": 40, "two": 10}
    assert [each["traffic_percent"] for each in versions(user)] == [20, 80]
    assert actions(user) == {}
    serve(user, canary="20%")
    assert (set(words(user, 5)), len(user.json("ps"))) == ({"one"}, 1)
    serve(user, word="two", canary="60%")
    serve(user, word="three", canary="20%")
    assert set(words(user, 5)) == {"one", "three"}
    runs = {each["id"] for each in user.json("ps")}
    serve(user, word="three")
    (stays,) = user.json("ps")
    assert (set(words(user, 5)), stays["id"] in runs) == ({"three"}, True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"run": BROKEN}, "the weights are corrupt"),
        ({"health": "/absent", "startup": "2s"}, "not healthy within 2"),
    ],
)
def test_a_version_that_never_gets_healthy_is_rolled_back(user, fields, cause):
    assert "and was removed" in serve(user, status=125, **fields).stderr
    assert user.json("ps") == user.json("ps", "--resources") == []
    serve(user)
    with under_load(client_of(user), clients=1) as answers:
        refused = serve(user, word="two", auth=False, expires="1h", status=125, **fields).stderr
    assert ("was rolled back" in refused, cause in refused) == (True, True), refused
    assert {each[:7] for each in answers} == {"200 one"}
    assert user.json("show", "echo")["expires_at"] is None
    assert (len(versions(user)), len(user.json("ps")), words(user)) == (1, 1, ["one"])


def test_replicas_follow_the_file_without_a_new_version_and_then_the_load(user):
    fields = {"concurrency": 1, "timeout": "1m"}
    serve(user, replicas=2, **fields)
    (before,) = versions(user)
    serve(user, replicas="1..3", target_load="99%", **fields)
    assert versions(user)[0]["version"] == before["version"]
    post = client_of(user)
    with under_load(lambda: post("slow"), clients=5):
        try:
            wait_for_replicas(user, 3)
        finally:
            user.write("gate", "")
    serve(user, word="two", replicas="1..3", **fields)
    label = f"--label=muster-version={versions(user)[0]['version']}"
    assert len(user.json("ps", "--all", label)) == 3


def test_it_outlives_its_controller_and_a_killed_gateway_is_started_again(user):
    serve(user)
    serve(user, word="two", canary="50%")
    post = client_of(user)
    pids = pids_in([post(), post()])
    user.kill_controller()
    assert pids_in([post(), post()]) == pids
    lock = user.home / "services/echo/steward.lock"
    (steward,) = {int(x.parts[2]) for x in Path("/proc").glob("[0-9]*/fd/*") if _is(x, lock)}
    os.kill(steward, signal.SIGKILL)
    wait_for(lambda: actions(user) == {"service/echo": "update"}, "the loss to show")
    serve(user, word="two", canary="50%")
    assert pids_in([post(), post()]) == pids


def _is(descriptor, file):
    try:
        return descriptor.readlink() == file
    except OSError:
        return False


def test_a_taken_port_is_refused_and_the_service_stays_up(user):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        assert f"port {port} is taken" in serve(user, port=port, status=125).stderr
        serve(user)
        assert f"port {port} is taken" in serve(user, listen=port, status=125).stderr
        assert words(user) == ["one"]
    serve(user, listen=port)
    assert outputs(user)["service/echo"]["url"] == f"http://127.0.0.1:{port}"
    assert words(user) == ["one"]


def test_new_weights_or_a_new_secret_make_a_new_version(user):
    user.write("weights/note", "first")
    user.env["KEY"] = "old-secret"
    fields = {"weights": "weights", "secrets": ["KEY"]}
    serve(user, **fields)
    user.env["KEY"] = "new-secret"
    assert actions(user) == {"service/echo": "update"}
    del user.env["KEY"]
    assert actions(user) == {}
    user.write("weights/note", "second")
    assert "`KEY` is not set" in serve(user, status=125, **fields).stderr
    user.env["KEY"] = "new-secret"
    serve(user, **fields)
    assert user("call", "echo", "-d", "hi").stdout.startswith("one second")
    kept = [*user.home.glob("resources/*"), *user.home.glob("services/echo/*.json")]
    assert not any("-secret" in each.read_text() for each in kept)


def test_it_is_destroyed_when_it_expires(user):
    serve(user, expires="4s")
    wait_for(lambda: not user.json("ps", "--resources") and not user.json("ps"), "its end", 60)


def test_an_images_own_command_serves_its_port(podman_muster, podman):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ("/bin/httpd", "-f", "-p", f"127.0.0.1:{port}", "-h", "/etc")
    podman(
        "load", "--input", build_image(podman_muster.folder / "web.tar", "localhost/web:1", command)
    )
    with destroying(podman_muster) as muster:
        own = {"kind": "service", "name": "web", "where": "local", "image": "localhost/web:1"}
        declare(muster, own | {"engine": "podman", "port": port, "health": "/passwd"})
        apply(muster)
        assert muster("call", "web", "--path", "/testbed-image").stdout == "busybox\n"


def test_on_ssh_hosts_its_weights_are_sent_and_a_lost_host_is_replaced(ssh_muster, hosts):
    with destroying(ssh_muster) as muster:
        muster.write("weights/note", "trained")
        serve(muster, where="ssh/lab", weights="weights", timeout="1m")
        assert muster("call", "echo", "-d", "hi").stdout.startswith("one trained")
        lost, other = sorted(hosts, key=lambda each: not each.is_running("server.py"))
        lost.kill()
        assert (words(muster), other.is_running("server.py")) == (["one"], True)
        lost.boot()


def test_plan_checks_the_fit_and_prices_each_place(muster):
    example = (REPOSITORY / "examples/vllm/llama-3-8b.yaml").read_text()
    example = example.replace("s3://my-models/llama-3-8b-instruct", "weights")
    muster.write("weights/model.safetensors", "")
    (plan,) = muster.json("plan", muster.write("llama.yaml", example))["services"]
    # 8.03 billion weights of two bytes; and 32 layers of 8 heads of 128, for keys and for values.
    assert plan["weights_gib"] == pytest.approx(8.03e9 * 2 / 2**30, rel=0.001)
    assert plan["kv_cache_gib"] == 32 * 8 * 128 * 2 * 2 * 8192 * 16 / 2**30
    assert {each["target"] for each in plan["candidates"]} >= {"sagemaker", "vertex", "azureml"}
    own = plan["candidates"][0]
    assert (own["target"], own["fits"], plan["warnings"]) == ("sagemaker", True, [])
    assert own["usd_per_month"]["full"] == pytest.approx(
        4 * 730 * own["usd_per_hour"]["idle"], rel=0.001
    )

    (muster.cwd / "weights/model.safetensors").unlink()
    muster.write("weights/step-9/zero_pp_rank_0_mp_rank_00_optim_states.pt", "")
    told = muster("plan", muster.write("llama.yaml", example.replace("L40S:1", "L4:1"))).stderr
    assert ("training shards" in told, "zero_to_fp32" in told, "for a KV cache" in told) == (
        True,
    ) * 3, told


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"run": None}, "needs an `image`, or a `run`"),
        ({"replicas": "0..2"}, "from 1 to 1000"),
        ({"target_load": "50%"}, "needs a range"),
        ({"canary": 10}, "as in 10%"),
        ({"health": "health"}, "health"),
        ({"helth": "/"}, "did you mean `health`"),
        ({"port": 8000, "replicas": 2}, "only one replica can have"),
        ({"weights": "absent"}, "no such folder"),
        ({"weights": {"model": "m"}}, "has no registered models"),
        ({"listen": "everywhere"}, "`listen` is a port"),
        ({"expires": "soon"}, "expires"),
        ({"env": {"PORT": 1}}, "Muster sets PORT"),
        ({"where": "ec2"}, "has no service at `ec2`"),
        ({"where": "ssh/absent"}, "absent"),
        ({"where": "sagemaker", "gpus": "L4:1"}, "needs an `image`"),
        ({"where": "sagemaker", "image": "a", "gpus": "T4:8"}, "no such machine for a service"),
        ({"where": "vertex", "image": "a"}, "needs `gpus` or `instance_type`"),
        ({"where": "azureml", "image": "a", "secrets": ["A"]}, "would show `secrets`"),
        ({"where": "kubernetes", "image": "a"}, "needs a `registry` or a `repository`"),
    ],
)
def test_a_mistake_is_named_before_anything_is_made(muster, fields, cause):
    own = {"kind": "service", "name": "echo", "where": "local", "run": "true"} | fields
    declare(muster, {key: value for key, value in own.items() if value is not None})
    assert cause in muster("check", FILE, status=2).stderr
