"""Figures as text. Everywhere else they are in seconds, bytes and shares of one core."""

MB = 10**6
MIB = 2**20


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.{2 if seconds < 10 else 1}f} s"
    return f"{seconds * 1000:.{1 if seconds < 0.1 else 0}f} ms"


def memory(*sizes: int) -> str:
    return " / ".join(f"{size / MIB:.1f}" for size in sizes) + " MiB"


def volume(size: int) -> str:
    return f"{size / MB:.0f} MB"


def speed(bytes_per_second: float) -> str:
    return f"{bytes_per_second / MB:.0f} MB/s"


def load(cores: float) -> str:
    return f"{cores:.3%} of a core"


def frequency(per_second: float) -> str:
    return f"{per_second:.1f} a second"
