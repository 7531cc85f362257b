"""How a table names a metric, and ranks by it."""


def metric_heading(metric: str, scale: float) -> str:
    return metric if scale == 1 else f"{metric} x{scale:g}"


def sign_of_worse(metric: str) -> int:
    """Scores times this are lowest for the best."""
    return -1 if metric.startswith(("fscore", "coverage")) else 1
