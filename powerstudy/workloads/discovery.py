"""Finds workloads in the suite and in users' files."""

import hashlib
import importlib
import importlib.util
import pkgutil
import sys
import traceback
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from types import ModuleType

from powerstudy.errors import (
    WORKLOAD_FAULTS,
    PowerstudyError,
    describe_exception,
    require_extra,
    suggest_nearest,
)
from powerstudy.workloads.definition import Case, Workload

SUITE = "powerstudy.triton_kernels"
_HOW_TO_DECLARE = (
    "Decorate a function with @powerstudy.workload. For an ordinary script, use `predict` or `measure`."
)


def find_workloads(targets: Sequence[str | Path] = ()) -> list[Workload]:
    """The workloads that families, files and folders name; the whole suite if there are none."""
    require_extra("triton", "Loading workloads")
    found = [each for target in targets for each in _find_target(str(target))] if targets else suite()
    by_name: dict[str, Workload] = {}
    for each in found:
        first = by_name.setdefault(each.name, each)
        if source_of(first) != source_of(each):
            raise PowerstudyError(
                f"Two workloads are named {each.name}: in {source_of(first)} and {source_of(each)}.\n"
                "Rename one of them."
            )
    return list(by_name.values())


@cache
def suite() -> list[Workload]:
    package = importlib.import_module(SUITE)
    modules = pkgutil.walk_packages(package.__path__, f"{SUITE}.")
    return [each for module in modules for each in _declared_in(importlib.import_module(module.name))]


def source_of(workload: Workload) -> str:
    """What another process needs to load the workload: a suite module's name, or a file's path."""
    module = workload.function.__module__
    return module if module.startswith(f"{SUITE}.") else str(sys.modules[module].__file__)


def load_case(source: str, name: str) -> Case:
    """The case that `source_of` and `Case.name` identify."""
    cases = _cases_of(source)
    if name not in cases:
        raise PowerstudyError(f"{source} no longer declares the case {name}. Run collect again.")
    return cases[name]


@cache
def _cases_of(source: str) -> dict[str, Case]:
    in_suite = source.startswith(f"{SUITE}.")
    module = importlib.import_module(source) if in_suite else _import_file(Path(source))
    return {case.name: case for each in _declared_in(module) for case in each.cases}


def _find_target(target: str) -> list[Workload]:
    path = Path(target)
    if path.is_file() or (path.is_dir() and (files := _workload_files(path))):
        modules = [_import_file(file.resolve()) for file in ([path] if path.is_file() else files)]
        if found := [each for module in modules for each in _declared_in(module)]:
            return found
    elif found := [each for each in suite() if target.lower() in (each.family, each.name)]:
        return found
    if path.exists():
        raise PowerstudyError(f"{target} declares no workload.\n{_HOW_TO_DECLARE}")
    if path.suffix == ".py" or len(path.parts) > 1:
        raise PowerstudyError(f"{target} does not exist. Check the path.")
    raise PowerstudyError(
        f"No family, file or folder is named {target}."
        f"{suggest_nearest(target, (each.family for each in suite()))}\n"
        "`powerstudy collect --list` shows the suite."
    )


def _workload_files(folder: Path) -> list[Path]:
    """Importing runs a file, so the folder's other scripts and its environments are left alone."""
    return [
        file
        for file in sorted(folder.rglob("*.py"))
        if not any(part.startswith(".") or part == "site-packages" for part in file.relative_to(folder).parts)
        and b"powerstudy" in (text := file.read_bytes())
        and b"workload" in text
    ]


def _import_file(path: Path) -> ModuleType:
    if path.suffix != ".py":
        raise PowerstudyError(f"{path} is not a Python file. Name a .py file that declares workloads.")
    name = f"workloads_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    if name in sys.modules:
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # As for a script, so that it can import its neighbours.
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    try:
        spec.loader.exec_module(module)
    except WORKLOAD_FAULTS as error:
        del sys.modules[name]
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        raise PowerstudyError(
            f"{path}{f', line {lines[-1]},' if lines else ''} does not import: {describe_exception(error)}\n"
            + (
                "Fix the file, so that Python can import it."
                if b"workload" in path.read_bytes()
                else _HOW_TO_DECLARE
            )
        ) from error
    return module


def _declared_in(module: ModuleType) -> list[Workload]:
    return [
        value
        for value in vars(module).values()
        if isinstance(value, Workload) and value.function.__module__ == module.__name__
    ]
