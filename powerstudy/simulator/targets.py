"""What each compute capability fixes: the limits of an SM and the layout of its constant bank."""

from dataclasses import dataclass

from powerstudy.errors import PowerstudyError

WARP_SIZE = 32
REGISTERS_PER_SM = 65536
# The driver keeps this much of each block's shared memory, below the kernel's own.
RESERVED_SHARED_BYTES = 1024
_SHARED_SETTINGS_KB = (8, 16, 32, 64, 100, 132, 164, 196, 228)


@dataclass(frozen=True)
class Target:
    arch: int
    shared_bytes_per_sm: int
    # L1 and shared memory divide one array between them.
    l1_and_shared_bytes: int
    warps_per_sm: int
    blocks_per_sm: int
    # Of the best-known GPU with this capability.
    typical_sm_count: int
    typical_bus_bytes: int

    @property
    def has_split_l2(self) -> bool:
        return self.arch in (80, 90)

    @property
    def merging_sms(self) -> int:
        """How many SMs share a unit that merges their reads on the way to L2."""
        return 16 if self.arch >= 90 else 1

    @property
    def shared_bytes_per_block(self) -> int:
        return self.shared_bytes_per_sm - RESERVED_SHARED_BYTES

    def l1_bytes(self, shared_bytes: int) -> int:
        """What is left for L1 beside the smallest setting of shared memory that holds this much."""
        settings = (size << 10 for size in _SHARED_SETTINGS_KB if size << 10 >= shared_bytes)
        return self.l1_and_shared_bytes - next(settings, self.shared_bytes_per_sm)

    def resident_blocks(self, warps: int, registers: int, shared_bytes: int) -> int:
        """Blocks that fit on an SM at once. Registers come in units of 8, from four separate files."""
        warps_by_registers = REGISTERS_PER_SM // 4 // (_round_up(registers, 8) * WARP_SIZE) * 4
        by_shared = self.shared_bytes_per_sm // _round_up(shared_bytes + RESERVED_SHARED_BYTES, 128)
        return min(self.blocks_per_sm, min(self.warps_per_sm, warps_by_registers) // warps, by_shared)


TARGETS = {
    target.arch: target
    for target in (
        Target(80, 164 << 10, 192 << 10, 64, 32, 108, 640),
        Target(86, 100 << 10, 128 << 10, 48, 16, 82, 48),
        Target(89, 100 << 10, 128 << 10, 48, 24, 128, 48),
        Target(90, 228 << 10, 256 << 10, 64, 32, 132, 640),
    )
}


def find_target(arch: int) -> Target:
    if arch not in TARGETS:
        raise PowerstudyError(
            f"The simulator has no model of sm_{arch}.\n"
            f"Use a GPU or study of {', '.join(f'sm_{known}' for known in TARGETS)}."
        )
    return TARGETS[arch]


def _round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
