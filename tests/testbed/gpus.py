"""A stand-in for `nvidia-smi` whose GPUs are as busy as a test says."""

import shlex

from testbed.host import Host, nvidia_smi_script
from testbed.muster import Muster

Load = dict[str, int | str]
BUSY: Load = {"use": 98, "traffic": 45, "watts": 650, "mib": 70_000, "mhz": 1980, "reasons": 0x4}
IDLE: Load = {"use": 0, "traffic": 0, "watts": 70, "mib": 1, "mhz": 345, "reasons": 0x1}
ROW = (
    "{index}, {use}, {traffic}, {watts}.12, 700.00, {mib}, 81559, 61, {mhz}, 0, "
    "0x{reasons:016X}, 0x{reasons:016X}\n"
)
FIELDS = (
    "index,utilization.gpu,utilization.memory,power.draw,power.limit,memory.used,memory.total,"
    "temperature.gpu,clocks.sm,ecc.errors.uncorrected.volatile.total,clocks_event_reasons.active,"
    "clocks_throttle_reasons.active"
)


def fit_gpus(machine: Muster | Host, *loads: Load) -> None:
    """Gives a host, or the local jobs of a `Muster`, an H100 for each load."""
    rows = "".join(ROW.format(index=index, **load) for index, load in enumerate(loads))
    name = machine.name if isinstance(machine, Host) else "local"
    own = f'[ "$1" != --query-gpu={FIELDS} ] || exec printf %s {shlex.quote(rows)}'
    others = nvidia_smi_script(name, len(loads), "NVIDIA H100 80GB HBM3", 81559)
    machine.add_program("nvidia-smi", f"{own}\n{others}")
