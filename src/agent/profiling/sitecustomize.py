"""Runs PyTorch's profiler for one window of a job that knows nothing of it.

Python imports this at start-up, since the agent puts its folder on PYTHONPATH. The profiler sees
only the thread that starts it, so a signal carries the start and the stop to the main thread.
"""

import atexit
import importlib.machinery
import importlib.util
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

SIGNAL = signal.SIGRTMIN + 7
LAUNCHERS = ("torch.distributed.run", "accelerate.commands.launch", "deepspeed.launcher.launch")


class Window:
    def __init__(self, rank: int) -> None:
        self._name = f"rank-{rank}-attempt-{os.environ['MUSTER_ATTEMPT']}.pt.trace.json"
        self._pid = os.getpid()
        self._profiler: Any = None
        self._started = threading.Event()
        self._is_over = False

    def time(self, delay: int, duration: int) -> None:
        time.sleep(delay)
        while not hasattr(sys.modules.get("torch"), "profiler") or _is_importing("torch"):
            time.sleep(0.2)
        if not _is_rank() or signal.getsignal(SIGNAL) != self.toggle:
            return
        main = threading.main_thread().ident or 0
        signal.pthread_kill(main, SIGNAL)
        self._started.wait()
        time.sleep(duration)
        signal.pthread_kill(main, SIGNAL)

    def toggle(self, *_: object) -> None:
        """An error here would be raised in the job's own code, and end it."""
        try:
            if self._profiler:
                self.stop()
            elif not self._is_over:
                self._start()
        except Exception as error:
            self._is_over = True
            print(f"muster: cannot profile: {error}", file=sys.stderr)

    def _start(self) -> None:
        profiler = sys.modules["torch"].profiler.profile(record_shapes=True)
        profiler.start()
        self._profiler = profiler
        atexit.register(self.stop)
        self._started.set()

    def stop(self) -> None:
        profiler, self._profiler, self._is_over = self._profiler, None, True
        if profiler and os.getpid() == self._pid:
            profiler.stop()
            profiler.export_chrome_trace(str(Path(os.environ["MUSTER_PROFILE_DIR"], self._name)))


def _is_importing(name: str) -> bool:
    return bool(getattr(sys.modules[name].__spec__, "_initializing", False))


def _is_rank() -> bool:
    """Neither a launcher, nor a worker that a data loader has spawned."""
    if (processes := sys.modules.get("multiprocessing")) and processes.parent_process():
        return False
    if "RANK" in os.environ:
        return True
    main = getattr(sys.modules["__main__"].__spec__, "name", "")
    return not any(name == main or name in sys.modules for name in LAUNCHERS)


def _arm() -> None:
    delay, duration, *ranks = map(int, os.environ["MUSTER_PROFILE_WINDOW"].split())
    rank = int(os.environ.get("RANK") or os.environ["MUSTER_NODE_RANK"])
    if ranks and rank not in ranks:
        return
    window = Window(rank)
    signal.signal(SIGNAL, window.toggle)
    signal.siginterrupt(SIGNAL, False)
    threading.Thread(target=window.time, args=(delay, duration), daemon=True).start()


def _run_the_hidden_one() -> None:
    """The installation may have a sitecustomize of its own."""
    others = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_run_the_hidden_one()
if "MUSTER_PROFILE_WINDOW" in os.environ:
    _arm()
