"""The one error type that users see, and the messages that several commands share."""

import sys
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from pathlib import Path

_MODULES_OF_EXTRA = {"triton": ("torch", "triton"), "dask": ("distributed",)}
# vl-convert's JavaScript engine reserves this much as it starts, and ends the process if it cannot.
_DRAWING_ADDRESS_BYTES = 65 * 2**30
# A workload is its user's code. It may raise anything, and its `sys.exit(0)` is no success of ours.
WORKLOAD_FAULTS = (Exception, SystemExit)


class PowerstudyError(Exception):
    """An expected failure. Its message names the cause and the remedy."""


class PowerstudyWarning(UserWarning):
    """The result stands, but the user should know something about it."""


def require_extra(extra: str, purpose: str) -> None:
    missing = [module for module in _MODULES_OF_EXTRA[extra] if find_spec(module) is None]
    if missing:
        raise PowerstudyError(
            f"{purpose} needs {' and '.join(missing)}, which this environment lacks.\n"
            f'Install the extra: run pip install ".[{extra}]" in the powerstudy checkout.'
        )


def require_new_file(path: Path) -> None:
    if path.exists():
        raise PowerstudyError(f"{path} exists, and was left as it is.\nChoose another name, or remove it.")
    if not path.parent.is_dir():
        raise PowerstudyError(f"The folder {path.parent} does not exist.\nCreate it, or choose another path.")


@cache
def require_room_to_draw() -> None:
    """Once is enough, and after the engine has started, its own reservation would count against it."""
    if sys.platform == "linux":
        import psutil

        process = psutil.Process()
        needed_bytes = process.memory_info().vms + _DRAWING_ADDRESS_BYTES
        if 0 <= (limit_bytes := process.rlimit(psutil.RLIMIT_AS)[0]) < needed_bytes:
            raise PowerstudyError(
                f"Drawing charts reserves {needed_bytes / 2**30:.0f} GiB of address space, though it uses "
                f"little memory, and `ulimit -v` allows {limit_bytes / 2**30:.0f}.\n"
                "Raise that limit, or draw on another machine: it needs no GPU."
            )


def suggest_nearest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown name; empty if nothing is close."""
    nearest = get_close_matches(name.lower(), sorted(set(known)), n=3, cutoff=0.55)
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""


def describe_exception(error: BaseException) -> str:
    """One line for an exception from users' code."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if isinstance(error, PowerstudyError):
        return " ".join(lines)
    # Triton's compile errors put the source excerpt first and the cause last.
    cause = lines[-1:] if type(error).__module__.startswith("triton") else lines[:1]
    return ": ".join([type(error).__name__, *cause])[:400]
