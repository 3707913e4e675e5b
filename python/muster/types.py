"""The API's objects. They are plain dicts, and have more keys than these: see openapi.json."""

from typing import Any, Literal, NotRequired, TypedDict

State = Literal[
    "pending", "provisioning", "running", "recovering", "succeeded", "failed", "cancelled"
]


class Run(TypedDict):
    id: str
    name: str | None
    user: str | None
    state: State
    reason: str | None
    exit_code: int | None
    message: str | None
    attempts: int
    usd: float | None
    where: str
    nodes: int
    labels: dict[str, str]
    step: int | None
    running_seconds: float
    submitted_at: str
    ended_at: str | None


class LogLine(TypedDict):
    time: str
    node: int
    rank: int | None
    source: Literal["job", "setup", "muster"]
    attempt: int
    text: str
    partial: bool


class Candidate(TypedDict):
    target: str
    region: str | None
    instance_type: str | None
    gpu: str | None
    nodes: int
    spot: bool
    usd_per_hour: float | None
    hours: NotRequired[float]
    usd: NotRequired[float]
    memory_gib: NotRequired[float]


class Plan(TypedDict):
    candidates: list[Candidate]
    frontier: list[Candidate]
    rejected: list[dict[str, Any]]
    warnings: list[str]
    text: str
