"""What ncu would count for a launch, and what it cannot, from the traces of its sample."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from powerstudy.derivation import tensor_work
from powerstudy.metrics import OPCODE_PREFIX, TENSOR_FORMATS
from powerstudy.simulator.arrays import Array
from powerstudy.simulator.caches.l1 import L1Misses
from powerstudy.simulator.dependencies import dependency_depth
from powerstudy.simulator.pipes import COUNTED_PIPES, pipe_of
from powerstudy.simulator.program import Program
from powerstudy.simulator.timing.code import operand_passes
from powerstudy.simulator.timing.traffic import Traffic
from powerstudy.simulator.tracing.coalescing import (
    BURSTS,
    CONFLICTS,
    LANES,
    LINES,
    PASSES,
    REQUESTS,
    SECTOR_BYTES,
    SECTORS,
    SECTORS_PER_BURST,
    SECTORS_PER_LINE,
)
from powerstudy.simulator.tracing.sampling import Sample
from powerstudy.simulator.tracing.values import Values, vector_operands

_SECTORS_PER_SLICE = 16
_SECTORS_PER_PAGE = 32
_PAGE_TRACES = 4
_FEW_SHARERS = 7
_FLOAT_PIPES, _INTEGER_PIPES = ("fp32", "fp16", "fp16_tensor", "fp64", "xu"), ("alu", "integer_multiply")


@dataclass(frozen=True, eq=False)
class Counts:
    program: Program
    sample: Sample
    misses: L1Misses
    # By row: whether data decides its addresses.
    indirect: Array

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
        requests, passes, sectors = (
            means[:, :, kind].transpose(0, 2, 1) for kind in (REQUESTS, PASSES, SECTORS)
        )
        listed = self._total([np.bincount(trace.sector_rows, minlength=rows) for trace in traces])
        l2_shares, waiting_shares, following_shares = (
            np.divide(self._by_row(each), listed, out=np.ones(rows), where=listed > 0)
            for each in (
                self.misses.shares,
                [
                    waits * np.where(shares > 0, shares, 1)
                    for shares, waits, _ in zip(*self.misses, strict=True)
                ],
                self.misses.follows,
            )
        )
        is_cached, asked = ~self._rows("shared"), self._tallies[:, SECTORS]
        # A copy past L1 moves its data once, on the side of shared memory. Here its lines are only looked up.
        copies = np.array([bool(each.enabled) for _, each in self.program.accesses], bool)
        allocates = np.array([each.uses_l1 for _, each in self.program.accesses], bool)
        widths = np.array([access.width for _, access in self.program.accesses])
        lookups = np.where(copies & ~allocates, 1 / SECTORS_PER_LINE, 1)
        # A copy through L1 is passed on to shared memory a burst at a time.
        relays = (copies & allocates) / SECTORS_PER_BURST
        return Traffic(
            is_cached=is_cached,
            reads=is_cached & ~self._rows(None, "store"),
            writes=is_cached & ~self._rows(None, "load"),
            requests=requests,
            passes=passes * lookups + sectors * relays + (1 - requests) * self._idle_passes,
            sectors=sectors,
            l2_shares=l2_shares,
            waiting_shares=waiting_shares,
            following_shares=following_shares * (listed > 0),
            bursts=self._tallies[:, BURSTS] / np.maximum(asked, 1e-9),
            lines=self._tallies[:, LINES] / np.maximum(asked, 1e-9),
            stray_pages=self._stray_pages(),
            named_bytes=np.where(
                widths, self._tallies[:, LANES] * widths / np.maximum(asked, 1e-9), SECTOR_BYTES
            ),
            total_passes=self._tallies[:, PASSES] * lookups + asked * relays,
            l2_sectors=asked * l2_shares,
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

    def _by_row(self, by_sector: list[Array]) -> Array:
        rows, pairs = len(self.program.accesses), zip(self.sample.traces, by_sector, strict=True)
        return self._total([np.bincount(trace.sector_rows, values, rows) for trace, values in pairs])

    @cached_property
    def _idle_passes(self) -> Array:
        """By row: an instruction of the load-store unit takes one pass even if none of its lanes runs."""
        rows = np.arange(len(self._owners))
        first = np.array(self.program.first_access)[self._owners] == rows
        passes: Array = first & (self._pipes[self._owners] == "lsu")
        return passes

    @cached_property
    def _reads_thread_number(self) -> Array:
        """By operation. The load-store unit serves these, as it does shared memory."""
        operands = (operation.instruction.operands for operation in self.program.operations)
        return np.array([any(text.startswith("SR_TID") for text in each) for each in operands])

    def _stray_pages(self) -> Array:
        """By row: DRAM pages for each sector, where data picks them, so that no other block has them open."""
        pages, sectors = np.zeros((2, len(self.indirect)))
        for trace in self.sample.traces[: _PAGE_TRACES * self.indirect.any()]:
            chosen = self.indirect[trace.sector_rows]
            distinct, firsts = np.unique(trace.sectors[chosen], return_index=True)
            _, places, sizes = np.unique(
                distinct // _SECTORS_PER_PAGE, return_inverse=True, return_counts=True
            )
            rows = trace.sector_rows[chosen][firsts]
            pages += np.bincount(rows, 1 / sizes[places], len(pages))
            sectors += np.bincount(rows, minlength=len(pages))
        shares: Array = pages / np.maximum(sectors, 1)
        return shares

    def _shared_wavefronts(self) -> float:
        """All that ncu books under shared memory, which is any pass of the data path that needs no tag."""
        operations, executions = self.program.operations, self.executions
        opcodes = np.array([operation.instruction.opcode for operation in operations])
        # What comes straight from L2 enters by another port.
        bypasses = np.array(["BYPASS" in operation.instruction.mnemonic for operation in operations])
        direct = self._rows("shared") & ~bypasses[self._owners]
        idle = (executions[self._owners] - self._tallies[:, REQUESTS]) @ self._idle_passes
        products = np.flatnonzero(np.char.endswith(opcodes, "GMMA"))
        barriers = executions[opcodes == "BAR"].sum() / self.sample.traces[0].visits.shape[1]
        return float(
            self._tallies[direct, PASSES].sum()
            + idle
            + executions[(opcodes == "SHFL") | self._reads_thread_number].sum()
            + sum(executions[index] * operand_passes(operations[index]) for index in products)
            + barriers * self._rows("shared").any()
        )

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
            turns = 1 + tallies[:, CONFLICTS] / np.maximum(tallies[:, SECTORS], 1)
            distinct, places = np.unique(trace.sectors[chosen] // _SECTORS_PER_SLICE, return_inverse=True)
            sectors.append(distinct)
            own.append(np.bincount(places, turns[trace.sector_rows[chosen]]))
            updates.append(own[-1] * weight)
        places = np.unique(np.concatenate(sectors), return_inverse=True)[1]
        # A sector that few of the sampled blocks share tells nothing of the blocks that they stand for.
        common = np.bincount(places) > np.clip(len(traces) // 2, 1, _FEW_SHARERS)
        totals = np.where(common, *(np.bincount(places, np.concatenate(each)) for each in (updates, own)))
        # Among sectors that are about as hot, the sample's highest is too high.
        return float(totals[totals > totals.max() / 2].mean())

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
        counted_pipes = np.where(self._reads_thread_number, "lsu", self._pipes)
        return {
            "warp_instructions": self.executions.sum(),
            "thread_instructions": threads.sum(),
            **{
                name: self.executions[np.isin(counted_pipes, pipes)].sum()
                for name, pipes in COUNTED_PIPES.items()
            },
            **totals,
        }

    def _memory(self) -> dict[str, float]:
        traffic, shared, local = self.traffic, self._rows("shared"), self._rows("local")
        by_threads = (
            np.array([access.width > 0 for _, access in self.program.accesses], bool)
            & traffic.is_cached
            & ~local
        )
        return {
            **{
                f"global_{direction}_sectors": self._tallies[
                    by_threads & self._rows(None, direction), SECTORS
                ].sum()
                for direction in ("load", "store", "atomic", "reduction")
            },
            "local_sectors": self._tallies[local, SECTORS].sum(),
            "shared_wavefronts": self._shared_wavefronts(),
            "shared_bank_conflicts": self._tallies[shared, CONFLICTS].sum(),
            "l2_to_l1_bytes": SECTOR_BYTES
            * traffic.l2_sectors[traffic.reads & ~self._rows(None, "reduction")].sum(),
            "l1_to_l2_bytes": SECTOR_BYTES * traffic.l2_sectors[traffic.writes].sum(),
            "l2_requests": (traffic.l2_sectors * traffic.lines).sum(),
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
