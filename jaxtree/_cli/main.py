"""The entry point: run one command, and turn warnings and failures into a line each."""

import codecs
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax

from jaxtree._cli.arguments import FLAGS, parse
from jaxtree._export.formatting import escape

_READERS = ("arff", "duckdb", "openpyxl", "pyarrow", "python_calamine")
_EXTRAS = dict.fromkeys(_READERS, "cli") | {"matplotlib": "plot"}
# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status."""
    options = parse(argv)
    _keep_compilations()
    for stream in (sys.stdout, sys.stderr):
        # The C locale names ASCII for want of a choice, and UTF-8 writes ASCII text alike.
        if isinstance(stream, io.TextIOWrapper) and codecs.lookup(stream.encoding).name == "ascii":
            stream.reconfigure(encoding="utf-8", errors=stream.errors)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = _show_warning
            # Imported late, so that `show` works without the extra that reads tables.
            importlib.import_module(f"jaxtree._cli.{options.command}").run(options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again as it exits, and would report the closed pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except Exception as error:
        _report("error", _describe(error))
        return 1
    return 0


def _keep_compilations() -> None:
    """A cache that the user set up through JAX's own variables stays as it is."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        jax.config.update("jax_compilation_cache_dir", str(Path(home, "jaxtree")))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def _describe(error: Exception) -> str:
    if isinstance(error, ImportError) and (extra := _EXTRAS.get(str(error.name).split(".")[0])):
        return f'This needs {error.name}. Install it with pip install ".[{extra}]".'
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, UnicodeEncodeError) and not error.encoding.startswith("utf"):
        letter = error.object[error.start]
        return f"Standard output's encoding lacks {letter!a}. Set PYTHONIOENCODING=utf-8."
    if isinstance(error, ValueError | TypeError | ImportError):
        return str(error)
    return f"{type(error).__name__}: {error}"


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    _report("warning", str(message))


def _report(level: str, message: str) -> None:
    line = escape(" ".join(message.splitlines()))
    # The estimators' own messages name parameters as Python has them.
    if named := [
        f"{name} is {flag}" for name, flag in FLAGS.items() if "_" in name and name in line
    ]:
        line += f" (Here, {' and '.join(named)}.)"
    print(f"jaxtree: {level}: {line}", file=sys.stderr)
