"""Secrets reach the job, and appear nowhere else."""

import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pytest

from testbed import Cues, Muster


@pytest.fixture
def token(muster: Muster) -> str:
    """The value of $TOKEN, which is set for every command."""
    muster.env["TOKEN"] = f"hf_{secrets.token_hex(16)}"
    return muster.env["TOKEN"]


def holders(value: str, paths: Iterable[Path]) -> list[Path]:
    """Those of `paths` that are files with `value` in them."""
    found = []
    for path in paths:
        with suppress(OSError):  # It is gone, or is a folder or a socket.
            if value.encode() in path.read_bytes():
                found.append(path)
    return found


def test_a_secret_reaches_setup_and_the_job_and_is_masked_in_their_output(
    muster: Muster, cues: Cues, token: str
) -> None:
    result = muster.run_job(
        secrets=["TOKEN"],
        setup='echo "login $TOKEN"',
        run='cue value "$TOKEN"; echo "Bearer $TOKEN, again $TOKEN" >&2',
    )
    assert cues.value("value") == token
    assert result.lines == ["login ***", "Bearer ***, again ***"]


@pytest.mark.usefixtures("token")
def test_a_secret_that_is_split_across_writes_is_masked(muster: Muster, cues: Cues) -> None:
    run_id = muster.submit_job(
        secrets=["TOKEN"], run='printf "key: ${TOKEN:0:9}"; await rest; echo "${TOKEN:9}."'
    )
    muster.wait_for_log(run_id, "key: ")
    assert muster("logs", run_id).stdout == "key: "
    cues.give("rest")
    muster("wait", run_id)
    assert muster("logs", run_id).stdout == "key: ***.\n"


@pytest.mark.usefixtures("token")
def test_output_that_only_begins_like_a_secret_is_not_lost(muster: Muster) -> None:
    assert muster.run_job(secrets=["TOKEN"], run="printf 'ends in hf_'").stdout == "ends in hf_"


def test_a_secret_of_several_lines_is_masked(muster: Muster) -> None:
    muster.env["KEY"] = "-----BEGIN KEY-----\nc2VjcmV0IGJvZHk\n-----END KEY-----"
    assert muster.run_job(secrets=["KEY"], run='echo "$KEY"').stdout == "***\n"


def test_a_secret_is_in_no_file_no_report_and_no_process_arguments(
    muster: Muster, cues: Cues, token: str
) -> None:
    def assert_hidden() -> None:
        assert holders(token, muster.home.rglob("*")) == []
        assert holders(token, Path("/proc").glob("[0-9]*/cmdline")) == []
        for command in ("show", "show --json", "logs", "logs --json"):
            assert token not in muster(*command.split(), run_id).stdout

    run_id = muster.submit_job(
        nodes=2, secrets=["TOKEN"], run='echo "bad token $TOKEN"; await fail; exit 1'
    )
    muster.wait_for_log(run_id, "bad token")
    assert_hidden()
    cues.give("fail")
    muster("wait", run_id, status=1)
    assert muster.latest()["failure"]["last_lines"] == ["bad token ***"]
    assert_hidden()


def test_a_queued_run_keeps_its_secret_across_controllers(
    muster: Muster, cues: Cues, token: str
) -> None:
    ahead = muster.submit_job(ports=[6006], run="cue up; sleep 600")
    cues.wait("up")
    muster.submit_job(ports=[6006], secrets=["TOKEN"], run='cue value "$TOKEN"')
    muster.kill_controller()
    del muster.env["TOKEN"]
    muster("cancel", ahead)
    assert cues.value("value") == token


@pytest.mark.parametrize("env", [{}, {"ABSENT": ""}], ids=["unset", "empty"])
def test_a_missing_secret_is_a_warning_for_check_and_an_error_for_run(
    muster: Muster, env: dict[str, str]
) -> None:
    muster.write_job(secrets=["ABSENT"], run="true")
    assert muster("check", "job.yaml", env=env).stderr.startswith("warning: `ABSENT`")
    assert "`ABSENT`" in muster("run", "job.yaml", env=env, status=2).stderr
    assert muster.json("ps", "--all") == []


def test_an_env_file_gives_variables_and_secrets(muster):
    lines = 'export KEY="hunter2-hunter2"\r\nRATE = 3e-4 # fast\r\nSIZE=7\r\n'
    (muster.folder / ".env").write_text("\ufeff" + lines)
    say = "run: echo $KEY ${#KEY} $RATE $SIZE\n"
    muster.write("job.yaml", say + "secrets: [KEY]\nenv: {RATE: 1}")
    muster.write("task.yaml", say + "secrets: {KEY: null}\nenvs: {RATE: 1}")
    for file in ("job.yaml", "task.yaml"):
        ran = muster("run", file, "-e", "SIZE=8", "--env-file", muster.folder / ".env")
        assert ran.lines == ["*** 15 3e-4 8"]
