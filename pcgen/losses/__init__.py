"""Training objectives: weighted sums of the terms in the entry-point group `pcgen.losses`."""

from pcgen.losses.objective import LossSpec, Term, WeightedTerms

__all__ = ["LossSpec", "Term", "WeightedTerms"]
