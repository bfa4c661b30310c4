"""Open simulators, which are optional extras."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from gymnasium import Env

EnvSource: TypeAlias = "str | Callable[[], Env[Any, Any]] | Env[Any, Any]"

MINIGRID_PREFIXES = ("MiniGrid-", "BabyAI-")

_EXTRAS = {"gymnasium": "gym", "minigrid": "minigrid", "dm_control": "dm-control"}


def import_simulator(module: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    package = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != package:
            raise
        raise ImportError(f"{package} is not installed. In a clone, run: pip install '.[{_EXTRAS[package]}]'") from None


def open_env(source: EnvSource) -> "Env[Any, Any]":
    """The environment that an id names or a function builds. An environment is returned as it is."""
    gymnasium = import_simulator("gymnasium")
    if isinstance(source, str):
        if source.startswith(MINIGRID_PREFIXES):
            import_simulator("minigrid")
        try:
            return gymnasium.make(source)
        except gymnasium.error.Error as error:
            raise ValueError(f"env {source!r} cannot be made: {error}") from None
    env = source() if callable(source) else source
    if not isinstance(env, gymnasium.Env):
        raise TypeError(
            f"env must be a Gymnasium id, one environment or a function that builds one, found {type(env).__name__}"
        )
    return env
