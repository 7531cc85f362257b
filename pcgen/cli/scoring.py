"""What `pcgen test` and `pcgen score` share."""

from argparse import ArgumentParser

from pcgen.metrics import METRICS, PROTOCOLS


def add_scoring_options(parser: ArgumentParser, default_protocol: str) -> None:
    parser.add_argument("--protocol", help=f"One of {', '.join(PROTOCOLS)}. By default {default_protocol}.")
    parser.add_argument(
        "--metrics", help=f"In place of the protocol's own, joined by commas: {', '.join(METRICS)}."
    )
    parser.add_argument(
        "--json", action="store_true", help="Print unscaled scores as JSON, and nothing else."
    )
