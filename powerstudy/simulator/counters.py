"""What ncu would count for a launch, and what it cannot, from the traces of its sample."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from powerstudy.derivation import tensor_work
from powerstudy.metrics import OPCODE_PREFIX, TENSOR_FORMATS
from powerstudy.simulator.arrays import Array
from powerstudy.simulator.dependencies import dependency_depth
from powerstudy.simulator.pipes import COUNTED_PIPES, pipe_of
from powerstudy.simulator.program import Program
from powerstudy.simulator.timing.traffic import Traffic
from powerstudy.simulator.tracing.coalescing import (
    CONFLICTS,
    LANES,
    LINES,
    PASSES,
    SECTOR_BYTES,
    SECTORS,
    SECTORS_PER_LINE,
)
from powerstudy.simulator.tracing.sampling import Sample
from powerstudy.simulator.tracing.values import Values, vector_operands

_SECTORS_PER_SLICE = 16
_FLOAT_PIPES, _INTEGER_PIPES = ("fp32", "fp16", "fp16_tensor", "fp64", "xu"), ("alu", "integer_multiply")


@dataclass(frozen=True, eq=False)
class Counts:
    program: Program
    sample: Sample
    # For each trace's sectors, the share of the time that they go past L1.
    misses: list[Array]

    @cached_property
    def lengths(self) -> Array:
        """Each trace's warp instructions."""
        return np.array([self.program.segment_lengths @ trace.visits.sum(1) for trace in self.sample.traces])

    @cached_property
    def executions(self) -> Array:
        """Each operation's warp instructions."""
        by_segment = self._total([trace.visits.sum(1) for trace in self.sample.traces])
        return by_segment[self.program.segment_of]

    @cached_property
    def traffic(self) -> Traffic:
        traces, rows = self.sample.traces, len(self.program.accesses)
        segments = np.array(self.program.segment_of)[self._owners]
        means = np.stack([trace.tallies / np.maximum(trace.visits[segments], 1)[:, None] for trace in traces])
        passes, sectors, repeats = (
            means[:, :, kind].transpose(0, 2, 1) for kind in (PASSES, SECTORS, CONFLICTS)
        )
        pairs = list(zip(traces, self.misses, strict=True))
        listed = self._total([np.bincount(trace.sector_rows, minlength=rows) for trace in traces])
        missed = self._total([np.bincount(trace.sector_rows, shares, rows) for trace, shares in pairs])
        l2_shares = np.divide(missed, listed, out=np.ones(rows), where=listed > 0)
        is_global, asked = self._rows("global") | self._rows("generic"), self._tallies[:, SECTORS]
        # A copy to shared memory moves its data once, on that side. Here it only has its lines looked up.
        copies = np.array([access.enabled is not None for _, access in self.program.accesses], bool)
        widths = np.array([access.width for _, access in self.program.accesses])
        writes = is_global & ~self._rows(None, "load")
        return Traffic(
            is_global=is_global,
            reads=is_global & ~self._rows(None, "store"),
            writes=writes,
            passes=np.where(copies, passes / SECTORS_PER_LINE, passes),
            sectors=sectors,
            repeats=repeats * is_global,
            l2_shares=l2_shares,
            sectors_per_request=np.clip(
                asked / np.maximum(self._tallies[:, LINES], 1e-9), 1, SECTORS_PER_LINE
            ),
            l2_sectors=asked * l2_shares,
            stored_bytes=float(
                np.where(widths, self._tallies[:, LANES] * widths, asked * SECTOR_BYTES) @ writes
            ),
            hottest_sector_updates=self._hottest_sector_updates(),
        )

    def metrics(self, values: Values) -> dict[str, float]:
        return {**self._instructions(values), **self._memory(), **self._toggling(values), **self._structure()}

    @cached_property
    def _owners(self) -> Array:
        return np.array([operation.index for operation, _ in self.program.accesses], int)

    @cached_property
    def _tallies(self) -> Array:
        return self._total([trace.tallies.sum(2) for trace in self.sample.traces])

    @cached_property
    def _pipes(self) -> Array:
        return np.array([pipe_of(operation.instruction.mnemonic) for operation in self.program.operations])

    def _total(self, by_trace: list[Array]) -> Array:
        return np.tensordot(self.sample.weights, np.stack(by_trace), 1)

    def _rows(self, space: str | None, direction: str | None = None) -> Array:
        accesses = [access for _, access in self.program.accesses]
        return np.array(
            [space in (None, each.space) and direction in (None, each.direction) for each in accesses], bool
        )

    def _hottest_sector_updates(self) -> float:
        atomic, traces = (
            self._rows("global", "atomic") | self._rows("global", "reduction"),
            self.sample.traces,
        )
        if not self._tallies[atomic, SECTORS].any():
            return 0.0
        sectors, updates, own = [], [], []
        for trace, weight in zip(traces, self.sample.weights, strict=True):
            tallies, chosen = trace.tallies.sum(2), atomic[trace.sector_rows]
            # A lane that repeats an address waits for the result before it.
            turns = 1 + 2 * tallies[:, CONFLICTS] / np.maximum(tallies[:, 0], 1)
            distinct, places = np.unique(trace.sectors[chosen] // _SECTORS_PER_SLICE, return_inverse=True)
            sectors.append(distinct)
            own.append(np.bincount(places, turns[trace.sector_rows[chosen]]))
            updates.append(own[-1] * weight)
        places = np.unique(np.concatenate(sectors), return_inverse=True)[1]
        # A sector that few of the sampled blocks share tells nothing of the blocks that they stand for.
        common = np.bincount(places) > max(len(traces) // 2, 1)
        return float(
            np.where(common, *(np.bincount(places, np.concatenate(each)) for each in (updates, own))).max()
        )

    def _instructions(self, values: Values) -> dict[str, float]:
        totals: Counter[str] = Counter(
            dict.fromkeys(("tensor_flops", *(f"tensor_{name}_flops" for name in TENSOR_FORMATS)), 0)
        )
        for operation, count in zip(self.program.operations, self.executions.tolist(), strict=True):
            if count:
                totals[OPCODE_PREFIX + operation.instruction.opcode.lower()] += count
                if operation.instruction.opcode.endswith("MMA") and (
                    work := tensor_work(operation.instruction.mnemonic)
                ):
                    totals.update(dict.fromkeys(("tensor_flops", f"tensor_{work[0]}_flops"), count * work[1]))
        guarded = np.array([bool(operation.instruction.guard) for operation in self.program.operations])
        threads = self._total([trace.thread_visits for trace in self.sample.traces])[self.program.segment_of]
        threads = threads * np.where(guarded, np.nan_to_num(values.guard_shares, nan=1.0), 1)
        exact = self._rows("global") & np.array(
            [bool(a.width and not a.enabled) for _, a in self.program.accesses], bool
        )
        threads[self._owners[exact]] = self._tallies[exact, LANES]
        return {
            "warp_instructions": self.executions.sum(),
            "thread_instructions": threads.sum(),
            **{
                name: self.executions[np.isin(self._pipes, pipes)].sum()
                for name, pipes in COUNTED_PIPES.items()
            },
            **totals,
        }

    def _memory(self) -> dict[str, float]:
        traffic, shared, local = self.traffic, self._rows("shared"), self._rows("local")
        shuffles = [operation.instruction.opcode == "SHFL" for operation in self.program.operations]
        by_threads = (
            np.array([access.width > 0 for _, access in self.program.accesses], bool) & traffic.is_global
        )
        return {
            **{
                f"global_{direction}_sectors": self._tallies[
                    by_threads & self._rows(None, direction), SECTORS
                ].sum()
                for direction in ("load", "store", "atomic", "reduction")
            },
            "local_sectors": self._tallies[local, PASSES].sum() * SECTORS_PER_LINE,
            "shared_wavefronts": self._tallies[shared, PASSES].sum() + self.executions[shuffles].sum(),
            "shared_bank_conflicts": self._tallies[shared, CONFLICTS].sum(),
            "l2_to_l1_bytes": SECTOR_BYTES
            * traffic.l2_sectors[traffic.reads & ~self._rows(None, "reduction")].sum(),
            "l1_to_l2_bytes": SECTOR_BYTES * traffic.l2_sectors[traffic.writes].sum(),
            "l2_requests": (traffic.l2_sectors / traffic.sectors_per_request).sum(),
        }

    def _toggling(self, values: Values) -> dict[str, float]:
        operands = np.array([len(vector_operands(operation)) for operation in self.program.operations])
        floats, integers, memory, tensor = (
            self.executions * np.isin(self._pipes, pipes)
            for pipes in (_FLOAT_PIPES, _INTEGER_PIPES, "lsu", "tensor")
        )
        arithmetic = (floats + integers) * operands
        # wgmma takes its operands from shared memory, and mma from registers.
        tensor_toggles = np.where(np.isnan(values.data_toggles), values.operand_toggles, values.data_toggles)
        moved, sectors = values.data_toggles[self._owners], self._tallies[:, SECTORS]
        shares = {
            "float_toggle_share": _mean(values.operand_toggles, floats),
            "float_zero_share": _mean(values.operand_zeros, floats),
            "integer_toggle_share": _mean(values.operand_toggles, integers),
            "integer_zero_share": _mean(values.operand_zeros, integers),
            "access_toggle_share": _mean(values.operand_toggles, memory),
            "tensor_toggle_share": _mean(tensor_toggles, tensor),
            "load_toggle_share": _mean(moved, sectors * self.traffic.reads),
            "store_toggle_share": _mean(moved, sectors * self.traffic.writes),
        }
        shares["arithmetic_toggled_bits"] = (
            _mean(values.operand_toggles, arithmetic) * arithmetic.sum() * 32 * 32
        )
        shares["bus_toggled_bits"] = (
            _mean(moved, self.traffic.l2_sectors) * self.traffic.l2_sectors.sum() * 8 * SECTOR_BYTES
        )
        return shares if values.are_real else dict.fromkeys(shares, np.nan)

    def _structure(self) -> dict[str, float]:
        weights = self.sample.weights
        depth, instructions = dependency_depth(
            self.program, self.sample.traces[int((weights * self.lengths).argmax())]
        )
        return {
            "dependency_depth": depth,
            "instruction_parallelism": instructions / depth,
            "block_imbalance": self.lengths.max() / np.average(self.lengths, weights=weights),
        }


def _mean(values: Array, weights: Array) -> float:
    """Over what is known. Zero if there is nothing."""
    weights = np.where(np.isnan(values), 0, weights)
    return float(np.nan_to_num(values) @ weights / weights.sum()) if weights.sum() else 0.0
