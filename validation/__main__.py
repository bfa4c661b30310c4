"""`python -m validation`: run claims, score them, and run benchmarks."""

import click

from validation import bench, run, scorecard


@click.group(
    commands=[run.command, scorecard.command, bench.command], context_settings={"help_option_names": ["-h", "--help"]}
)
def main() -> None:
    """The evidence behind closure-theory."""


if __name__ == "__main__":
    main()
