"""`python -m validation`: run claims, score them, and run benchmarks."""

import click

from validation import bench


@click.group(commands=[bench.command], context_settings={"help_option_names": ["-h", "--help"]})
def main() -> None:
    """The evidence behind closure-theory."""


if __name__ == "__main__":
    main()
