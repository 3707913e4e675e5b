"""An installed copy of Muster, and completion in real shells."""

import shutil
from collections.abc import Callable
from pathlib import Path

import pytest

from testbed import Muster, require
from testbed.commands import run
from testbed.muster import BINARY

Complete = Callable[[str], str]

# Each makes Ctrl-T print the line being edited, between braces, and then clear it.
SHELLS = {
    "bash": (
        ["--norc", "--noprofile"],
        r"""
        reveal() { printf '{%s}\n' "$READLINE_LINE"; READLINE_LINE=; }
        bind -x '"\C-t": reveal'
        """,
    ),
    "zsh": (
        ["--no-rcs"],
        r"""
        autoload -Uz compinit && compinit -u -D
        reveal() { printf '{%s}\n' "$BUFFER"; BUFFER=; }
        zle -N reveal && bindkey -e && bindkey '^T' reveal
        """,
    ),
}


@pytest.fixture(params=SHELLS)
def complete(request: pytest.FixtureRequest, muster: Muster) -> Complete:
    """Types some text and Tab into an interactive shell, and returns the line that results."""
    shell = request.param
    require(shutil.which(shell), f"needs {shell}")
    flags, preparation = SHELLS[shell]
    muster.env |= {"HOME": str(muster.folder), "PATH": f"{BINARY.parent}:{muster.env['PATH']}"}
    muster.write(".rc", f"{preparation}\nsource <(muster completion {shell})\nPS1='ready> '\n")
    terminal = muster.at_terminal(shell, *flags)
    terminal.sendline("source ./.rc")
    terminal.expect_exact("ready> ")

    def press_tab_after(typed: str) -> str:
        terminal.send(f"{typed}\t\x14")
        terminal.expect(r"\{(muster .*?)\}")
        return terminal.match.group(1).rstrip()

    return press_tab_after


def test_tab_completes_commands_flags_and_their_values(complete: Complete) -> None:
    assert complete("muster can") == "muster cancel"
    assert complete("muster logs --fol") == "muster logs --follow"
    assert complete("muster run --where lo") == "muster run --where local"
    assert complete("muster run --launcher=to") == "muster run --launcher=torch"


def test_tab_completes_files_and_folders(muster: Muster, complete: Complete) -> None:
    muster.write_job("finetune.yaml", run="true")
    muster.write("models/readme", "")
    muster.write("modest-file", "")
    assert complete("muster run fine") == "muster run finetune.yaml"
    assert complete("muster get llama mod").rstrip("/") == "muster get llama models"


def test_tab_completes_runs_and_for_cancel_only_live_ones(
    muster: Muster, complete: Complete
) -> None:
    muster.run_job(name="llama-ended", run="true")
    live = muster.submit_job(name="llama-live", run="sleep 600")
    assert complete("muster logs llama-e") == "muster logs llama-ended"
    assert complete(f"muster show {live[:-2]}") == f"muster show {live}"
    assert complete("muster cancel llama") == "muster cancel llama-live"


@pytest.fixture
def prefix(muster: Muster) -> Path:
    """Where `cmake --install` has put a copy, which `muster` now drives."""
    build = BINARY.parent
    require((build / "cmake_install.cmake").exists(), "needs a muster that is in its build folder")
    run("cmake", "--install", build, "--prefix", muster.folder / "staged")
    moved = (muster.folder / "staged").rename(muster.folder / "opt")
    muster.binary = moved / "bin/muster"
    return moved


def test_an_installed_copy_runs_a_job_with_its_own_agent(muster: Muster, prefix: Path) -> None:
    muster.binary = muster.folder / "linked-muster"
    muster.binary.symlink_to(prefix / "bin/muster")
    result = muster("run", "--nodes", "2", "--", "sh", "-c", "readlink /proc/$PPID/exe")
    agents = [Path(line.split()[-1]) for line in result.lines]
    assert [agent.is_relative_to(prefix) for agent in agents] == [True, True]


def test_an_installed_copy_has_its_examples_schema_and_completions(
    muster: Muster, prefix: Path
) -> None:
    share = prefix / "share"
    muster("check", share / "muster/examples/quickstart/job.yaml")
    assert (share / "muster/schema/job.schema.json").is_file()
    scripts = {"bash": "bash-completion/completions/muster", "zsh": "zsh/site-functions/_muster"}
    for shell, script in scripts.items():
        assert (share / script).read_text() == muster("completion", shell).stdout


def test_the_man_page_has_every_command_and_flag(muster: Muster, prefix: Path) -> None:
    require(shutil.which("man"), "needs man")
    env = muster.env | {"MANWIDTH": "200", "LC_ALL": "C"}
    shown = run("man", "--warnings", "-l", prefix / "share/man/man1/muster.1", env=env)
    assert shown.stderr == ""
    assert "muster run [FLAGS] [FILE] [-- COMMAND...]" in shown.stdout
    assert "-e, --env KEY=VALUE" in shown.stdout


def test_init_writes_a_job_that_runs_and_replaces_nothing(muster: Muster, prefix: Path) -> None:
    assert "muster run new/job.yaml" in muster("init", "new").stdout
    assert "Hello from rank 0 of 1" in muster("run", "new/job.yaml").stdout
    muster("check", "new/muster-examples/quickstart/job.yaml")
    edited = [
        muster.write(f"new/{name}", "mine") for name in ("job.yaml", "muster-examples/mpi/pi.py")
    ]
    assert muster("init", "new").stdout.startswith("Kept")
    assert [path.read_text() for path in edited] == ["mine", "mine"]

    muster.write("train.py", "print('trained')")
    muster("init")
    assert "trained" in muster("run", "job.yaml").stdout
    shutil.rmtree(prefix / "share/muster")
    assert "is missing" in muster("init", "other", status=125).stderr


def test_a_host_of_another_architecture_gets_the_packages_agent_for_it(ssh_muster, hosts) -> None:
    """This machine's agent, with a mark at its end, stands in for the other."""
    prefix = ssh_muster.folder / "opt"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib/muster").mkdir(parents=True)
    ssh_muster.binary = Path(shutil.copy(BINARY, prefix / "bin"))
    own = Path(shutil.copy(BINARY.with_name("muster-agent"), prefix / "bin"))
    (prefix / "lib/muster/muster-agent-riscv64").write_bytes(own.read_bytes() + b"other")
    hosts[1].fake_architecture("riscv64")
    look = "tail -c 5 /proc/$PPID/exe | grep -c other || true"
    ran = ssh_muster("run", "--where", "ssh/lab", "--nodes", "2", "--", "sh", "-c", look)
    assert sorted(line.split()[-1] for line in ran.lines) == ["0", "1"]
