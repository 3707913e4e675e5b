"""A work folder, as an archive."""

import io
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path


def _unignored(folder: Path) -> set[Path]:
    """Git reads both kinds of ignore file. The server applies them again, for those without it."""
    if not shutil.which("git"):
        paths = (path.relative_to(folder) for path in folder.rglob("*"))
        return {path for path in paths if ".git" not in path.parts}
    with tempfile.TemporaryDirectory() as empty:
        subprocess.run(["git", "init", "--quiet", "--bare", empty], check=True)
        others = ["git", f"--git-dir={empty}", "--work-tree=.", "ls-files", "-z", "--others"]
        listings = [
            subprocess.check_output([*others, f"--exclude-per-directory={rules}"], cwd=folder)
            for rules in (".gitignore", ".musterignore")
        ]
    paths_in = set(listings[0].split(b"\0")) & set(listings[1].split(b"\0"))
    found = set()
    for name in map(os.fsdecode, paths_in - {b""}):
        found.add(Path(name))
        if name.endswith("/"):  # Git does not enter another repository.
            found |= {name / path for path in _unignored(folder / name)}
    return found


def pack(folder: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for path in sorted(_unignored(folder)):
            member = archive.gettarinfo(folder / path, str(path))
            if member and (member.isfile() or member.islnk()):  # A hard link travels as a file.
                member.type, member.size = tarfile.REGTYPE, (folder / path).stat().st_size
                with (folder / path).open("rb") as file:
                    archive.addfile(member, file)
            elif member:
                archive.addfile(member)
    return buffer.getvalue()
