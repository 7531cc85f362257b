"""Few-shot scores by class, with 95% intervals over episodes, and their tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

Estimate = dict[str, Any]  # A `mean`, and its `interval`'s half-width, which one episode leaves at None


def estimate(episodes: Sequence[Sequence[float]]) -> Estimate:
    """The mean of all queries' scores. An episode's share a support set, so episodes are the sample."""
    from scipy.special import stdtrit

    sizes, sums = np.array([[len(scores), sum(scores)] for scores in episodes]).T
    count, mean = len(sizes), sums.sum() / sizes.sum()
    if count < 2:
        return {"mean": float(mean), "interval": None}
    error = np.std(sums - mean * sizes, ddof=1) * np.sqrt(count) / sizes.sum()
    return {"mean": float(mean), "interval": float(stdtrit(count - 1, 0.975) * error)}


def _over_categories(estimates: Sequence[Estimate]) -> Estimate:
    """Classes are sampled independently, so their intervals add in squares."""
    means, intervals = ([each[key] for each in estimates] for key in ("mean", "interval"))
    interval = None if None in intervals else float(np.linalg.norm(intervals)) / len(intervals)
    return {"mean": sum(means) / len(means), "interval": interval}


def summarise(shapes: list[dict[str, Any]], episode_of: Mapping[int, tuple[str, int]]) -> dict[str, Any]:
    """For each metric, its estimates. `shapes` is from `CloudMetrics`, and `episode_of` places each id."""
    categories: dict[str, dict[int, list[dict[str, Any]]]] = defaultdict(lambda: defaultdict(list))
    for shape in shapes:
        category, number = episode_of[shape["id"]]
        categories[category][number].append(shape)
    summary = {}
    for metric in (name for name in shapes[0] if name != "id"):
        by_category = {
            category: {
                **estimate([[shape[metric] for shape in episode] for episode in episodes.values()]),
                "episodes": len(episodes),
            }
            for category, episodes in sorted(categories.items())
        }
        summary[metric] = {
            "over_categories": _over_categories(list(by_category.values())),
            "categories": by_category,
        }
    return summary


def as_tables(
    summaries: dict[str, dict[str, Any]], group: str, scales: dict[str, float]
) -> dict[str, list[dict[str, str]]]:
    """A table for each metric, with a row for each class and a column for each K of `summaries`."""
    tables = {}
    for metric, first in next(iter(summaries.values())).items():
        scale, columns = scales[metric], {f"K = {shots}": each[metric] for shots, each in summaries.items()}
        rows = [
            {"class": name, "episodes": str(scores["episodes"])}
            | {title: _text(column["categories"][name], scale) for title, column in columns.items()}
            for name, scores in first["categories"].items()
        ]
        mean = {title: _text(column["over_categories"], scale) for title, column in columns.items()}
        title = f"{group.capitalize()} classes: {metric} x{scale:g}, with 95% intervals over episodes"
        tables[title] = [*rows, {"class": "mean over categories", "episodes": "", **mean}]
    return tables


def _text(scores: Estimate, scale: float) -> str:
    interval = "" if scores["interval"] is None else f" +- {scores['interval'] * scale:#.2g}"
    return f"{scores['mean'] * scale:#.4g}{interval}"
