"""Submit, plan and follow Muster's runs from Python."""

from muster.client import Client, Job
from muster.connection import MusterError
from muster.types import Candidate, LogLine, Plan, Run, State

__all__ = ["Candidate", "Client", "Job", "LogLine", "MusterError", "Plan", "Run", "State"]
