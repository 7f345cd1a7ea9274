"""What a collection still has to do, by stage."""

from powerstudy.collection.ledger import Ledger
from powerstudy.collection.plan import shuffled


class Agenda:
    def __init__(self, ledger: Ledger, repeats: int, counters: bool, simulate: bool) -> None:
        self._ledger, self.repeats = ledger, repeats
        names = shuffled(list(ledger.rows), seed=0)
        unlisted = set(filter(ledger.lacks_launches, names))
        self.uncounted = set(filter(ledger.lacks_counters, names if counters else ()))
        self.unsimulated = set(filter(ledger.lacks_simulation, names if simulate else ()))
        self.on_gpu = [
            name for name in names if self.owed(name) or name in unlisted or name in self.uncounted
        ]
        self.totals = {
            "compiling": len(self.on_gpu),
            "measuring": sum(map(self.owed, names)),
            "listing launches": len(unlisted),
            "counting": len(self.uncounted),
            "simulating": len(self.unsimulated),
        }

    def owed(self, name: str) -> int:
        """How many more times the case's power is to be measured."""
        return max(self.repeats - self._ledger.measurements(name), 0) if self._ledger.is_open(name) else 0
