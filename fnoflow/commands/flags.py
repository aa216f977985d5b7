"""A command's flags, from the declarations of its settings."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from fnoflow.declarations import Declaration, Function
from fnoflow.values import SWITCH

Overwrite = Annotated[
    bool,
    typer.Option("--overwrite", help="Replace a file that is not a fnoflow file of this kind."),
]


def with_flags(**panels: dict[str, Declaration]) -> Callable[[Function], Function]:
    """Turn a command's `**flags` into a flag per setting, under the heading of its panel."""

    def add(command: Function) -> Function:
        signature = inspect.signature(command)
        *parameters, _ = signature.parameters.values()
        for panel, declared in panels.items():
            parameters += [_parameter(key, one, panel) for key, one in declared.items()]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return add


def given(flags: dict[str, Any]) -> dict[str, Any]:
    """The flags that the user typed."""
    return {key: value for key, value in flags.items() if value is not None}


def _parameter(key: str, declaration: Declaration, panel: str) -> inspect.Parameter:
    """Values arrive as text, so that they are read as those of a config are."""
    switch = declaration.kind.wanted == SWITCH.wanted
    text = declaration.help if switch else f"{declaration.help} Give {declaration.kind.wanted}."
    option = typer.Option(
        help=text,
        metavar=None if switch else declaration.kind.metavar,
        show_default=declaration.shown_default or False,
        rich_help_panel=panel,
    )
    annotation = Annotated[bool | None, option] if switch else Annotated[str | None, option]
    return inspect.Parameter(
        key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
