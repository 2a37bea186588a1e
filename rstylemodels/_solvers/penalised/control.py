"""The limits and tolerances of a fit."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Control:
    threads: int | None
    epsilon: float
    most_iterations: int
    gcv_tolerance: float
    gcv_halvings: int
    links_bases: bool
    scales_penalties: bool
    scale_estimate: str
    tolerance: float = 1e-6
    longest_step: float = 5.0
    longest_descent: float = 2.0
    halvings: int = 12
