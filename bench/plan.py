"""How much work the benchmarks do."""

from dataclasses import dataclass

from bench.units import MB


@dataclass(frozen=True)
class Plan:
    repeats: int  # Of what takes milliseconds.
    slow_repeats: int  # Of what takes up to a second or so.
    peer_repeats: int  # Of a peer's commands, which take seconds.
    stream_repeats: int
    small_stream_bytes: int
    large_stream_bytes: int
    ended_runs: int
    live_runs: int
    team_runs: int
    agent_seconds: int
    idle_seconds: int


FULL = Plan(
    repeats=31,
    slow_repeats=7,
    peer_repeats=3,
    stream_repeats=3,
    small_stream_bytes=100 * MB,
    large_stream_bytes=1000 * MB,
    ended_runs=50,
    live_runs=200,
    team_runs=1000,
    agent_seconds=20,
    idle_seconds=10,
)

QUICK = Plan(
    repeats=5,
    slow_repeats=1,
    peer_repeats=1,
    stream_repeats=1,
    small_stream_bytes=10 * MB,
    large_stream_bytes=50 * MB,
    ended_runs=5,
    live_runs=10,
    team_runs=20,
    agent_seconds=2,
    idle_seconds=2,
)
