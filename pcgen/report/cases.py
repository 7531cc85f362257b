"""Chooses test cases by their saved scores, so that nobody picks the ones that look good."""

import math
from collections import defaultdict
from typing import NamedTuple

from pcgen.report.comparison import Comparison
from pcgen.report.headings import metric_heading, sign_of_worse
from pcgen.report.pictures import in_turn
from pcgen.report.results import Column, Result

_OF_EACH_RANK, _FEWEST_TYPICAL, _MOST_TYPICAL = 2, 6, 10


class Case(NamedTuple):
    category: str
    name: str  # As shapes.csv has it
    number: int  # Among a shape's several inputs


def shown_results(column: Column) -> list[Result]:
    """The first seed of each part."""
    return [seeds[0] for seeds in column.parts]


def saved_scores(result: Result) -> dict[Case, dict[str, str]]:
    return {
        Case(category, row["name"], int(row.get("case", 0))): row
        for category, rows in result.shapes.items()
        for row in rows
    }


class Ranking:
    """The cases that the most columns share, from best to worst by their mean on the leading metric."""

    def __init__(self, table: Comparison) -> None:
        results = [result for column in table.columns for result in shown_results(column)]
        rows = defaultdict(list)
        for result in results:
            for case, row in saved_scores(result).items():
                rows[case].append(row)
        measured = set.intersection(*(set(row) for each in rows.values() for row in each))
        scales = results[0].card["conventions"]["scales"]
        self.metric = next(name for name in scales if name in measured)
        self.scale = scales[self.metric]
        self.heading = metric_heading(self.metric, self.scale)
        sign, most = sign_of_worse(self.metric), max(map(len, rows.values()))

        def badness(case: Case) -> float:
            total = sign * sum(float(row[self.metric]) for row in rows[case])
            return math.inf if math.isnan(total) else total

        self.cases = sorted(sorted(case for case in rows if len(rows[case]) == most), key=badness)

    def text(self, row: dict[str, str]) -> str:
        return f"{float(row[self.metric]) * self.scale:#.4g}"

    def extremes(self) -> dict[Case, str]:
        """The best, median and worst, under those names. Of very few, none is shown twice."""
        cases, chosen = self.cases, {}
        for turn in range(_OF_EACH_RANK):
            for rank, order in {
                "Worst": cases[::-1],
                "Best": cases,
                "Median": _from_the_middle(cases),
            }.items():
                if turn < len(order) and order[turn] not in chosen:
                    chosen[order[turn]] = rank
        return {case: chosen[case] for case in cases if case in chosen}

    def typical(self) -> dict[Case, str]:
        """Those nearest to their category's median, under its name, taking the categories in turn."""
        members = defaultdict(list)
        for case in self.cases:
            members[case.category].append(case)
        cases = [case for _, each in sorted(members.items()) for case in _from_the_middle(each)]
        count = min(max(len(members), _FEWEST_TYPICAL), _MOST_TYPICAL)
        picks = in_turn([case.category for case in cases], count)
        return {cases[at]: cases[at].category for at in picks}


def _from_the_middle(cases: list[Case]) -> list[Case]:
    return [cases[at] for at in sorted(range(len(cases)), key=lambda at: abs(2 * at + 1 - len(cases)))]
