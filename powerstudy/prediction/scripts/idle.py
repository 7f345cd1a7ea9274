"""What a script gets for a stream, a graph, a scope or a profiler."""

from collections.abc import Iterator
from contextlib import ContextDecorator, nullcontext
from typing import Any


class Idle(nullcontext[Any], ContextDecorator):
    """Work is done at once, so there is nothing to wait for, replay or report. Every method gives another."""

    cuda_stream = 0

    def __init__(self, *_: object, **__: object) -> None:
        super().__init__(self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return Idle

    def is_capturing(self) -> bool:
        return False

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __repr__(self) -> str:
        return "(nothing is recorded without a GPU)"
