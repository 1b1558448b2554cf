"""The ``fastmeta`` command. A command imports the engine when it runs, so that --help is quick."""

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import typer

from fastmeta.cli.audit import audit
from fastmeta.cli.catalogue import measures, warmup
from fastmeta.cli.characterize import characterize
from fastmeta.cli.info import info
from fastmeta.cli.learn import evaluate, learn
from fastmeta.cli.output import complain, describe_error
from fastmeta.cli.recommend import recommend
from fastmeta.cli.reduce import reduce
from fastmeta.cli.select import select
from fastmeta.cli.wording import in_flags, keep_as_typed, running_flags
from fastmeta.config import cache_obstacle
from fastmeta.errors import USER_ERRORS
from fastmeta.version import __version__

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)
_TABLE_COMMANDS = characterize, audit, select, reduce, recommend
for command in (*_TABLE_COMMANDS, learn, evaluate, measures, info, warmup):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"fastmeta {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """What a table is like, and which of its columns matter."""
    commands = context.command.commands  # type: ignore[attr-defined]
    options = commands[context.invoked_subcommand].params
    running_flags.set({flag for option in options for flag in option.opts + option.secondary_opts})


class _CompileNotice(logging.Handler):
    """Explains the wait, once."""

    said = False

    def emit(self, record: logging.LogRecord) -> None:
        if not self.said:
            self.said = True
            outlook = cache_obstacle() or "later runs will find them cached"
            complain(f"compiling kernels for this machine; {outlook}")


def _show_warning(said: set[str], message: Warning | str, *details: Any, **more: Any) -> None:
    if (text := str(message)) not in said:
        said.add(text)
        complain(f"warning: {in_flags(text)}")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status: 2 for bad input, with one line on stderr."""
    log, notice = logging.getLogger("fastmeta.compile"), _CompileNotice()
    level = log.level
    keep_as_typed(sys.argv[1:] if arguments is None else arguments)
    log.addHandler(notice)
    log.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = partial(_show_warning, set())
            return int(app(arguments, prog_name="fastmeta", standalone_mode=False) or 0)
    except (KeyboardInterrupt, typer.Abort):
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # The reader has left.
        return 141
    except Exception as error:
        if hasattr(error, "format_message"):  # Typer's usage errors, whose class is not public.
            if type(error).__name__ != "NoArgsIsHelpError":
                complain(f"error: {error.format_message()}")
        elif isinstance(error, USER_ERRORS):
            complain(f"error: {describe_error(error)}")
        else:
            raise
        return 2
    finally:
        log.removeHandler(notice)
        log.setLevel(level)
