"""The guides' commands, as far as they go without an account. test_use_cases.py has the rest."""

import re
import shlex

import pytest

from testbed import require_torch
from testbed.muster import REPOSITORY

GUIDES = (REPOSITORY / "docs/guides.md").read_text()
COMMANDS = [
    shlex.split(line, comments=True) for line in re.findall(r"^muster (.*)", GUIDES, re.MULTILINE)
]


@pytest.fixture
def newcomer(muster):
    muster("init")
    muster.cwd /= "muster-examples"
    return muster


@pytest.mark.parametrize(
    "words", [each for each in COMMANDS if each[0] in ("check", "plan")], ids=shlex.join
)
def test_each_check_and_plan_succeeds(newcomer, words):
    assert re.search(r"valid|\$\d", newcomer(*words).stdout)


def test_every_other_command_has_its_flags_and_files(newcomer):
    for command, *arguments in COMMANDS:
        flags = set(re.findall(r"--?[\w-]+", newcomer("help", command).stdout))
        assert {word for word in arguments if word.startswith("-")} <= flags
        assert all((newcomer.cwd / word).exists() for word in arguments if word.endswith(".yaml"))


def test_the_package_for_vertex_can_be_rehearsed(newcomer):
    require_torch()
    command = [newcomer.cwd / "quickstart/torch-python", "-m", "trainer.task"]
    here = ["--where", "local", "--gpus", "any:1,none"]
    ran = newcomer("run", "vertex/job.yaml", *here, "--", *command)
    losses = [float(line.split()[-1]) for line in ran.lines if " loss " in line]
    assert losses[-1] < losses[0] / 10
    newcomer("get", "trainer", "model")
    assert (newcomer.cwd / "model/model.pt").exists()
