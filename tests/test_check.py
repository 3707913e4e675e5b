"""`muster check`, and the schema that tells editors the same."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from testbed import Muster
from testbed.muster import REPOSITORY

SCHEMA = json.loads((REPOSITORY / "schema/job.schema.json").read_text())
EXAMPLES = sorted((REPOSITORY / "examples").rglob("*.yaml"))


def refusal(muster: Muster, text: str) -> str:
    """What `check` says of a job file that it must refuse."""
    muster.write("job.yaml", text)
    return muster("check", "job.yaml", status=2).stderr


def test_a_valid_job_gets_a_summary(muster: Muster) -> None:
    muster.write_job(name="tiny", nodes=2, run="true")
    result = muster("check", "job.yaml")
    assert result.stdout.startswith("Job tiny is valid: 2 nodes on local")
    assert result.stderr == ""


def test_check_starts_nothing_and_stores_nothing(muster: Muster) -> None:
    muster.write_job(setup="touch ran", run="touch ran", gpus="any:1")
    muster("check", "job.yaml")
    assert list(muster.home.iterdir()) == []
    assert not (muster.cwd / "ran").exists()


def test_an_error_gives_the_file_the_line_a_caret_and_the_nearest_word(muster: Muster) -> None:
    assert refusal(muster, "run: train\ngpus: H10O:8\n").splitlines() == [
        "error: unknown GPU `H10O`",
        " --> job.yaml:2:7",
        "2 | gpus: H10O:8",
        "  |       ^^^^^^",
        "hint: did you mean `H100`?",
    ]


def test_run_refuses_what_check_refuses_and_starts_nothing(muster: Muster) -> None:
    said = refusal(muster, "run: train\nnodse: 2\n")
    assert muster("run", "job.yaml", status=2).stderr == said
    assert muster.controller_pid() is None


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("nodse: 2", "2:1", "did you mean `nodes`?"),
        ("limits: {restart: 1}", "2:10", "did you mean `restarts`?"),
        ("restarts: 2", "2:1", "`restarts` belongs under `limits`"),
        ("limits:\n  nodes: 2", "3:3", "`nodes` belongs at the top level"),
        ("run: again", "2:1", "duplicate key `run`"),
        ("env: {A: 1, A: 2}", "2:13", "duplicate key `A`"),
        ("env: {RANK: 1}", "2:7", "`RANK`"),
        ("nodes: -1", "2:8", "`nodes`"),
        ("memory: lots", "2:9", "lots"),
        ("limits: {budget: $2,500}", "2:21", "a comma ends the amount"),
        ("limits: {time: 24}", "2:16", "a number and a unit"),
        ("recovery: {signal: SIGKILL}", "2:20", "cannot catch"),
        ("inputs: {data: absent}", "2:16", "does not exist"),
        ("checkpoints: s3://runs/a\noutputs: s3://runs/a/model", "3:10", "lies in `checkpoints`"),
        ("env:\n\tA: 1", "3:1", "tab"),
    ],
)
def test_a_mistake_is_refused_where_it_stands(
    muster: Muster, text: str, place: str, words: str
) -> None:
    said = refusal(muster, f"run: train\n{text}\n")
    assert f"job.yaml:{place}\n" in said
    assert words in said


def test_a_field_indented_under_env_is_not_passed_over(muster: Muster) -> None:
    muster.write("job.yaml", "run: train\nenv:\n  LR: 3e-4\n  nodes: 4\n")
    said = muster("check", "job.yaml", status=None).stderr
    assert "job.yaml:4:3" in said
    assert "top level" in said


def test_a_reference_out_of_place_is_refused_rather_than_ignored(muster: Muster) -> None:
    said = refusal(muster, "run: train\nmounts: {ref: corpus}\n")
    assert "cannot stand in this field" in said
    assert "job.yaml:2:" in said


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("\ufeffnodes: 2\nenv: {A: b}\nrun: train\n", id="byte-order mark"),
        pytest.param("nodes: 2\r\nenv:\r\n  A: b\r\nrun: train\r\n", id="CRLF"),
        pytest.param('{\n\t"nodes": 2,\n\t"env": {"A": "b"},\n\t"run": "train"\n}', id="JSON"),
        pytest.param("x-env: &env {A: b}\nenv: *env\nnodes: 2\nrun: train", id="anchor"),
        pytest.param("x-a: &a {nodes: 9, env: {A: b}}\n<<: *a\nnodes: 2\nrun: train", id="merge"),
        pytest.param("where: LOCAL\nmemory: 1gib\nnodes: 2\nenv: {A: b}\nrun: train", id="case"),
    ],
)
def test_other_spellings_give_the_same_job(muster: Muster, text: str) -> None:
    muster.write_job("plain/job.yaml", nodes=2, env={"A": "b"}, run="train")
    plain = muster.json("check", "plain/job.yaml")
    muster.write("plain/job.yaml", text)
    assert muster.json("check", "plain/job.yaml") == plain


def test_shell_text_from_a_crlf_file_runs_without_carriage_returns(muster: Muster) -> None:
    muster.write("job.yaml", "run: |\r\n  echo one\r\n  echo two\r\n")
    assert muster("run", "job.yaml").stdout == "one\ntwo\n"


def test_a_job_may_come_from_a_pipe(muster: Muster) -> None:
    checked = muster("check", "/dev/stdin", "--json", stdin="run: train\nnodes: 3\n").json()
    assert (checked["job"]["nodes"], checked["job"]["workdir"]) == (3, str(muster.cwd))


def alias_bomb() -> str:
    levels = [f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    return "\n".join(["x-0: &a0 [boom]", *levels])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        pytest.param("# " + "x" * 2**20, "1 MiB", id="size"),
        pytest.param("x-deep: " + "[" * 100_000, "64", id="nesting"),
        pytest.param(alias_bomb(), "alias", id="alias bomb"),
    ],
)
def test_a_monstrous_file_gets_a_short_refusal(muster: Muster, text: str, words: str) -> None:
    said = refusal(muster, f"run: train\n{text}\n")
    assert words in said.replace("1.0 MiB", "1 MiB")
    assert len(said) < 1000


@pytest.mark.parametrize(
    "command",
    [
        "torchrun train.py",
        "cd src && python -m torch.distributed.run train.py",
        "accelerate launch train.py",
        ["deepspeed", "train.py"],
    ],
    ids=str,
)
def test_a_launcher_inside_launcher_torch_is_refused(
    muster: Muster, command: str | list[str]
) -> None:
    muster.write_job(launcher="torch", run=command)
    assert "launcher: none" in muster("check", "job.yaml", status=2).stderr
    muster("check", "job.yaml", "--launcher", "none")


def test_merely_mentioning_a_launcher_is_fine(muster: Muster) -> None:
    muster.write_job(launcher="torch", run="python train.py --deepspeed torchrun.json")
    muster("check", "job.yaml")


def test_json_describes_the_job_with_flags_and_defaults_applied(muster: Muster) -> None:
    muster.write_job("tune.yaml", run="train", gpus=["a100-80gb:8", "none"], env={"A": "b"})
    assert muster.json("check", "tune.yaml", "--nodes", "4", "--label", "team=nlp") == {
        "valid": True,
        "sweep": None,
        "errors": [],
        "warnings": [],
        "job": {
            "name": "tune",
            "where": ["local"],
            "nodes": 4,
            "gpus": ["A100-80GB:8", "none"],
            "image": None,
            "workdir": str(muster.cwd),
            "launcher": "none",
            "processes_per_node": None,
            "env": {"A": "b"},
            "secrets": [],
            "labels": {"team": "nlp"},
            "inputs": {},
            "checkpoints": None,
            "outputs": None,
            "limits": {
                "budget": None,
                "time_seconds": None,
                "deadline_seconds": None,
                "idle_seconds": None,
                "restarts": 0,
            },
            "keep_seconds": 0,
        },
    }


def test_a_budget_is_refused_where_the_price_is_unknown(muster: Muster) -> None:
    job = "run: train\nwhere: [local, ssh/lab]\nlimits: {budget: 100}\n"
    muster.write_config({"ssh": {"pools": {"lab": {"hosts": ["127.0.0.1"]}}}})
    said = refusal(muster, job)
    assert "cannot be enforced on ssh/lab" in said
    assert "usd_per_hour" in said
    assert muster("run", "job.yaml", status=2).stderr == said

    muster.write_config({"ssh": {"pools": {"lab": {"hosts": ["127.0.0.1"], "usd_per_hour": 30}}}})
    muster("check", "job.yaml")


def test_flags_set_limits_and_locations_beside_the_files(muster: Muster) -> None:
    muster.write_job(run="train", limits={"budget": 1, "restarts": 2}, checkpoints={"keep": 5})
    flags = ["--budget", "$2,500", "--time", "1h", "--keep", "30m", "--checkpoints", "S3://runs/a/"]
    job = muster.json("check", "job.yaml", *flags)["job"]
    assert job["limits"] == {
        "budget": 2500,
        "time_seconds": 3600,
        "deadline_seconds": None,
        "idle_seconds": None,
        "restarts": 2,
    }
    assert (job["keep_seconds"], job["checkpoints"]) == (1800, "s3://runs/a")


def test_json_locates_an_error(muster: Muster) -> None:
    muster.write("job.yaml", "run: train\nnodse: 2\n")
    assert muster("check", "job.yaml", "--json", status=2).json() == {
        "valid": False,
        "sweep": None,
        "job": None,
        "warnings": [],
        "errors": [
            {
                "message": "unknown key `nodse`",
                "hint": "did you mean `nodes`?",
                "file": "job.yaml",
                "line": 2,
                "column": 1,
            }
        ],
    }


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: str(path.relative_to(REPOSITORY)))
def test_every_example_satisfies_both_check_and_the_schema(muster: Muster, example: Path) -> None:
    if "\nkind: " not in example.read_text():  # The schema is for jobs.
        jsonschema.validate(yaml.safe_load(example.read_text()), SCHEMA)
    assert muster.json("check", example)["valid"]


@pytest.mark.parametrize(
    "text",
    [
        "keep: 30m",
        "nodes: 2..8",
        "spot: auto\nlimits: {deadline: 2d}",
        "model: gpt2",
        "model: {name: gpt2, tokens: 2B, lora: 8, zero_stage: 3, activation_checkpointing: true}",
        "inputs: {a: {from: 's3://corpus/a', size: 2TB, region: us-east-1}}",
        "keep: off",
        "limits: {budget: 12.5, time: 1h30m, restarts: 3}",
        "limits: {budget: '$2,500'}",
        "recovery: false",
        "recovery: {tries: 9, wait: 0, hang_timeout: off, signal: SIGUSR1, grace: 5 minutes}",
        r"recovery: {hang_timeout: auto, step_pattern: 'it=(\d+)'}",
        "inputs: {a: /data, b: {from: 'gs://corpus/shards', mode: mount}}",
        "checkpoints: {to: 'az://runs/a', keep: 5, marker: DONE, ignore: ['*.log']}",
        "checkpoints: file://store",
        "outputs: s3://runs/${MUSTER_RUN_ID}",
        "mounts: ['nfs://files/export:/data:ro', {from: 'mgs@tcp:/scratch', to: /scratch}]",
        "ec2: {subnet: [subnet-1, subnet-2], security_groups: sg-1, public_address: no}",
        "sagemaker: {wait: 2h, bucket: my-runs}",
    ],
)
def test_the_schema_takes_what_check_does(muster: Muster, text: str) -> None:
    job = muster.write("job.yaml", f"run: train\n{text}\n")
    muster("check", "job.yaml")
    jsonschema.validate(yaml.safe_load(job.read_text()), SCHEMA)


@pytest.mark.parametrize(
    "text",
    [
        "nodes: 2",
        "{run: train, nodse: 2}",
        "{run: train, nodes: 0}",
        "{run: train, launcher: ray}",
        "{run: train, ports: [70000]}",
        "{run: train, limits: {nodes: 2}}",
        "{run: train, name: two words}",
        "{run: train, keep: true}",
        "{run: train, limits: {budget: 0}}",
        "{run: train, limits: {time: 24}}",
        "{run: train, limits: {deadline: 2}}",
        "{run: train, model: {name: gpt2, zero_stage: 4}}",
        "{run: train, recovery: {tries: 0}}",
        "{run: train, recovery: {timeout: 1m}}",
        "{run: train, checkpoints: {keep: 1}}",
        "{run: train, outputs: 'gcs://runs'}",
        "{run: train, inputs: {from: /data}}",
        "{run: train, inputs: {data: {mode: copy}}}",
        "{run: train, ec2: {subnet: sg-1}}",
        "{run: train, sagemaker: {ami: ami-1}}",
    ],
)
def test_the_schema_refuses_the_mistakes_that_check_does(muster: Muster, text: str) -> None:
    refusal(muster, text)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(text), SCHEMA)
