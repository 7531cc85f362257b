"""The papers' claims and our own goals, judged from records of one budget and one set of test shapes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from pcgen.report.headings import sign_of_worse

from .plan import CLAIM_SEEDS, Claim, Table
from .records import Record, scores_of

_OURS, _SAME_ENCODER = ("ours", "ours_short"), "lshap_same_encoder"


class Verdict(NamedTuple):
    statement: str
    evidence: str
    verdict: str


def mean_text(scores: Sequence[float], scale: float) -> str:
    """With the standard deviation over seeds."""
    spread = f" ± {scale * np.std(scores, ddof=1):.2f}" if len(scores) > 1 else ""
    return f"{scale * np.mean(scores):.2f}{spread}" if scores else ""


def judge_claim(claim: Claim, records: Sequence[Record], scale: float) -> Verdict | None:
    """By a two-sided t-test over seeds at 5%: Welch's, or a paired one for two scores of the same runs."""
    columns = (side.partition(":")[2] or "chamfer_l2" for side in (claim.lower, claim.higher))
    lower, higher = (
        list(scores_of(records, *side).values()) for side in zip(claim.rows, columns, strict=True)
    )
    if min(len(lower), len(higher)) < len(CLAIM_SEEDS):
        return None
    sides = claim.factor * np.array(lower), np.array(higher)
    test = stats.ttest_rel(*sides) if len(set(claim.rows)) == 1 else stats.ttest_ind(*sides, equal_var=False)
    verdict = ("Holds" if test.statistic < 0 else "Fails") if test.pvalue < 0.05 else "Unclear"
    evidence = f"{mean_text(lower, scale)} against {mean_text(higher, scale)}, p = {test.pvalue:.2g}"
    return Verdict(claim.text, evidence, verdict)


def judge(table: Table, records: Sequence[Record]) -> Iterator[Verdict]:
    """Those that the records are enough for."""
    for claim in table.claims:
        if verdict := judge_claim(claim, records, table.metrics["chamfer_l2"]):
            yield verdict
    for goal in table.goals:
        if (score := _mean(table, records, goal.row, goal.metric)) is not None:
            yield _goal(goal.text, f"{score:.2f}", goal.at_least <= score <= goal.at_most)
    if _SAME_ENCODER in table.rows:
        yield from _margins(table, records)
        yield from _time_to_reach(table, records)


def _goal(statement: str, evidence: str, met: bool) -> Verdict:
    return Verdict(statement, evidence, "Met" if met else "Missed")


def _mean(table: Table, records: Sequence[Record], row: str, metric: str) -> float | None:
    scores = list(scores_of(records, row, metric).values())
    return table.metrics[metric] * float(np.mean(scores)) if scores else None


def _margins(table: Table, records: Sequence[Record]) -> Iterator[Verdict]:
    for metric in table.metrics:
        means = {row: mean for row in table.rows if (mean := _mean(table, records, row, metric)) is not None}
        papers = {row: mean for row, mean in means.items() if row not in (*_OURS, _SAME_ENCODER)}
        if "ours" not in means or not papers:
            return
        ours, sign = means["ours"], sign_of_worse(metric)
        best = min(papers, key=lambda row: sign * papers[row])
        rival = f"the best paper model in this table, {table.rows[best].title}"
        evidence = f"{ours:.2f} against {papers[best]:.2f}"
        if metric != "chamfer_l2":
            yield _goal(
                f"Our `{metric}` is better than that of {rival}", evidence, sign * ours < sign * papers[best]
            )
            continue
        statement = f"Our Chamfer distance is at least 25% below that of {rival}"
        yield _goal(statement, f"{evidence}: {ours / papers[best] - 1:+.1%}", ours <= 0.75 * papers[best])
        if {"lshap", _SAME_ENCODER} <= means.keys():
            steps = f"L-SHAP {means['lshap']:.2f}, on our encoder {means[_SAME_ENCODER]:.2f}, ours {ours:.2f}"
            yield _goal("The gain is not the encoder's alone", steps, ours < means[_SAME_ENCODER])


def _time_to_reach(table: Table, records: Sequence[Record]) -> Iterator[Verdict]:
    """By a short run's own test: among many looks at the small validation split, one may be lucky."""
    rows = ("ours_short", "lshap")
    ours, theirs = (_mean(table, records, row, "chamfer_l2") for row in rows)
    if ours is None or theirs is None:
        return
    short, long = (np.mean(list(scores_of(records, row, "seconds").values())) / 60 for row in rows)
    evidence = f"{ours:.2f} after {short:.1f} minutes, against {theirs:.2f} after {long:.1f}"
    statement = "Ours reaches L-SHAP's final score in a fifth of L-SHAP's time"
    yield _goal(statement, evidence, bool(ours <= theirs and short <= long / 5))
