"""Other tools' jobs get the Python, uv and conda that they take for granted."""

import platform
import shutil
from pathlib import Path

import pytest

# It hands out what `installers` holds under the URL's last part, and notes each request.
CURL = """#!/bin/sh
for url; do [ "$last" != -o ] || to=$url; last=$url; done
echo "$url" >> "$HOME/fetched"
cp "$HOME/installers/${url##*/}" "$to"
"""
UV_INSTALLER = """
mkdir -p "$UV_UNMANAGED_INSTALL" && cd "$UV_UNMANAGED_INSTALL"
cat > uv <<'END'
#!/bin/sh
[ "$1" = venv ] || { echo "uv $* in ${VIRTUAL_ENV##*/}"; exit; }
for folder; do :; done
python3 -m venv --without-pip "$folder"
END
chmod +x uv
"""
CONDA_INSTALLER = """
[ "$1 $2" = "-b -p" ] && mkdir -p "$3/etc/profile.d"
echo 'conda() { echo "conda $*"; }' > "$3/etc/profile.d/conda.sh"
"""


@pytest.fixture
def home(muster):
    """The user's, on a node that has `python3` but none of the rest, and can download nothing."""
    home, programs = muster.folder / "user", muster.folder / "programs"
    (home / "installers").mkdir(parents=True)
    programs.mkdir()
    for program in Path("/usr/bin").iterdir():
        if program.name not in ("curl", "python", "pip", "pip3", "uv", "conda"):
            (programs / program.name).symlink_to(program)
    (programs / "curl").write_text(CURL)
    (programs / "curl").chmod(0o755)
    (home / "installers/install.sh").write_text(UV_INSTALLER)
    (home / f"installers/Miniforge3-Linux-{platform.machine()}.sh").write_text(CONDA_INSTALLER)
    muster.env |= {"HOME": str(home), "PATH": str(programs)}
    return home


def test_uv_and_conda_are_fetched_once_for_all_nodes_and_runs(muster, home):
    muster.write("task.yaml", "num_nodes: 2\nsetup: conda create -n a\nrun: uv sync")
    for _ in range(2):
        said = muster("run", "task.yaml").stdout
        assert (said.count("conda create -n a"), said.count("uv sync")) == (2, 2)
    hosts = [url.split("/")[2] for url in (home / "fetched").read_text().split()]
    assert hosts == ["astral.sh", "github.com"]


def test_run_has_the_python_that_setup_had(muster, home):
    setup = "python -c 'import site; print(site.getsitepackages()[0])' > site"
    muster.write_job(
        envs={}, setup=f"{setup}; echo 'print(6 * 7)' > $(cat site)/a.py", run="python3 -m a"
    )
    assert "42" in muster("run", "job.yaml", timeout=300).lines
    assert list(home.glob(".cache/muster/tools/python/lib/*/site-packages/a.py"))


def test_a_dstack_task_gets_the_python_that_it_names(muster, home):
    muster.write("task.yaml", "type: task\npython: 3.10\ncommands: [uv pip install a]")
    assert "uv pip install a in python3.10" in muster("run", "task.yaml").lines
    assert not (home / ".bashrc").exists()


def test_what_the_node_has_is_used(muster, home):
    for name in ("uv", "python", "pip"):
        (muster.folder / "programs" / name).symlink_to("/usr/bin/echo")
    muster.write("task.yaml", "envs: {}\nrun: uv own; pip own")
    muster.env["VIRTUAL_ENV"] = "/own"
    assert muster("run", "task.yaml").lines == ["own", "own"]
    assert not (home / ".cache").exists()


def test_a_job_does_not_run_on_another_python_than_it_names(muster, home):
    shutil.rmtree(home / "installers")
    muster.write("task.yaml", "type: task\npython: 3.9\ncommands: [python3 -V]")
    assert "lacks Python 3.9" in muster("run", "task.yaml", status=1).stdout


def test_a_failed_download_is_tried_again_by_the_next_run(muster, home):
    shutil.move(home / "installers", home / "away")
    muster.write("task.yaml", "envs: {}\nrun: uv sync")
    assert "uv: command not found" in muster("run", "task.yaml", status=127).stdout
    shutil.move(home / "away", home / "installers")
    assert "uv sync" in muster("run", "task.yaml").stdout
