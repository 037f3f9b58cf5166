"""Ways to make the real control plane delete StatefulSet pods. Importing a module registers its scenarios."""

from . import basic, evictions, owners, rollouts, scaling
from .registry import SCENARIOS, Scenario

__all__ = ["SCENARIOS", "Scenario", "basic", "evictions", "owners", "rollouts", "scaling"]
