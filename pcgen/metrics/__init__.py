"""Scores for generated clouds. docs/metrics.md gives each formula and protocol."""

from pcgen.metrics.cloud_metrics import METRICS, CloudMetrics
from pcgen.metrics.pairs import score_pairs
from pcgen.metrics.protocols import PROTOCOLS, Protocol, get_protocol
from pcgen.metrics.sets import score_sets

__all__ = ["METRICS", "PROTOCOLS", "CloudMetrics", "Protocol", "get_protocol", "score_pairs", "score_sets"]
