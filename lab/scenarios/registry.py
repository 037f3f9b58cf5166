"""The list of scenarios, by the name of their recording."""

from collections.abc import Callable
from dataclasses import dataclass

from scene import Scene

Play = Callable[[Scene], None]


@dataclass(frozen=True)
class Scenario:
    play: Play
    reasons: frozenset[str]
    node_trouble: str | None
    feature_gate: str | None


SCENARIOS: dict[str, Scenario] = {}


def scenario(*reasons: str, node_trouble: str | None = None, feature_gate: str | None = None) -> Callable[[Play], Play]:
    """`reasons` are those it sets out to cause. They label nothing: a take in which the audit log shows others is refused."""

    def register(play: Play) -> Play:
        caused = frozenset([*reasons, node_trouble] if node_trouble else reasons)
        SCENARIOS[play.__name__.replace("_", "-")] = Scenario(play, caused, node_trouble, feature_gate)
        return play

    return register
