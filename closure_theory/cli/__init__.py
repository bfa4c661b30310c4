"""The `closure` command. Each subcommand is the `command` of the module with its name, loaded when called."""

import importlib
from typing import Any

import click

from closure_theory import __version__

_COMMANDS = ["spectrum", "estimate", "predict", "audit", "suggest"]


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"{__name__}.{cmd_name}").command if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ValueError, TypeError, OSError, ImportError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="closure")
def main() -> None:
    """How many dimensions a task needs, what an objective installs, and what a latent learned."""
