"""The data file argument and the column options that the subcommands share."""

import functools
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from closure_theory.data import Episodes

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

COLUMNS_HELP = """\
COLS is a comma-separated list of names (angle, dyn/stoch), parts of an array (obs[0:3]), patterns ('joint_*'),
positions counted from 0 (0,2-4) or 'rewards'. It may also be a second file with the same rows: FILE or FILE:COLS."""

_ROLE_HELP = {
    "observations": "What is observed.  [default: all numeric columns but actions, time and episode]",
    "query": "What is to be predicted.  [default: the observations]",
    "actions": "The inputs to the system, or 'none'.  [default: those the file names as actions]",
    "rewards": "The rewards, or 'none'.  [default: those the file names as rewards]",
    "episode": "Columns whose value changes with each episode, or 'none'.  [default: found by name]",
    "time": "The time or step column, or 'none'.  [default: found by name or because it counts]",
}


@dataclass(frozen=True)
class DataFile:
    """A data file with the columns that the user chose."""

    path: Path
    choices: Mapping[str, Any]

    def load(self, **roles: str | None) -> "Episodes":
        """Read the file. A role that `load_episodes` does not know, such as `latent`, arrives in `.extra`."""
        from closure_theory.data import load_episodes

        chosen = {role: columns for role, columns in {**self.choices, **roles}.items() if columns is not None}
        extra = {role: chosen.pop(role) for role in roles if role in chosen and role not in _ROLE_HELP}
        return load_episodes(self.path, **chosen, extra=extra)


def columns_option(name: str, help: str, *, required: bool = False) -> Decorator:
    """An option that picks columns, to be handed to `DataFile.load`."""
    return click.option(name, metavar="COLS", help=help, required=required)


def data_options(*roles: str) -> Decorator:
    """Add DATA_FILE, an option for each of `roles`, --episode, --time and --alignment.

    `roles` are among "observations", "query", "actions" and "rewards". All reach the command as `data: DataFile`.
    """
    names = [*roles, "episode", "time"]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(data_file: Path, **options: Any) -> Any:
            choices = {name: options.pop(name) for name in [*names, "alignment"]}
            with warnings.catch_warnings():
                # Each ActionWarning is printed as a note of the result.
                warnings.filterwarnings("ignore", "The actions ")
                return command(data=DataFile(data_file, choices), **options)

        click.option(
            "--alignment",
            type=click.Choice(["after", "before"]),
            help="Whether a row's action came after its observation or before it.  [default: by the file's layout]",
        )(gathered)
        for name in reversed(names):
            columns_option(f"--{name}", _ROLE_HELP[name])(gathered)
        return click.argument("data_file", type=click.Path(exists=True, path_type=Path))(gathered)

    return decorate
