"""Small training programs, broken and healthy, on which the findings of `mg.watch` are scored.

python -m gallery                   the full figure, over 5 seeds
python -m gallery never_zeroed      one program, with its findings
"""

from gallery import (
    broken_graph,
    broken_loop,
    broken_numbers,
    broken_objective,
    healthy_models,
    healthy_objectives,
    healthy_tricks,
    mixed,
)
from gallery.kit import PROGRAMS

__all__ = [
    "PROGRAMS",
    "broken_graph",
    "broken_loop",
    "broken_numbers",
    "broken_objective",
    "healthy_models",
    "healthy_objectives",
    "healthy_tricks",
    "mixed",
]
