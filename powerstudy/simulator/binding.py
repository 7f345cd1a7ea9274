"""Does what the driver does before a launch: fills the constant banks and places the arguments in memory."""

import struct
from typing import Any

import numpy as np
import torch

from powerstudy.simulator.arrays import F64, U8, U32
from powerstudy.simulator.capture import Launch, TensorMap
from powerstudy.simulator.formats import encode
from powerstudy.simulator.machine import LOCAL_WINDOW, SHARED_WINDOW, Binding
from powerstudy.simulator.memory import Buffer, GlobalMemory
from powerstudy.simulator.sass import Unsupported
from powerstudy.simulator.targets import RESERVED_SHARED_BYTES, WARP_SIZE
from powerstudy.simulator.tensor_maps import encode_tensor_map

# Offsets in bank 0.
_SHARED_WINDOW, _LOCAL_WINDOW, _STACK_POINTER, _SM_COUNT, _PARAMETER_ADDRESS = 0x18, 0x20, 0x28, 0x10C, 0x198
# The cache policy that global accesses name.
_DESCRIPTOR_OF_ARCH = {80: 0x118, 86: 0x118, 89: 0x118, 90: 0x208}
_PARAMETERS_OF_ARCH = {80: 0x160, 86: 0x160, 89: 0x160, 90: 0x210}
_FLOATS = {"fp16": "F16", "bf16": "BF16", "fp32": "F32", "f32": "F32", "fp64": "F64"}


def bind(launch: Launch, memory: GlobalMemory) -> Binding:
    if launch.blocks_per_cluster > 1:
        raise Unsupported(f"thread block clusters (num_ctas={launch.blocks_per_cluster})")
    cubin, pointers = launch.cubin, {}
    scratch = memory.allocate(launch.scratch_bytes_per_block * launch.block_count)
    # Triton appends two pointers to scratch memory: the kernel's own, and its profiler's.
    arguments = [*launch.arguments, ("*", scratch), ("*", None)]
    first = _PARAMETERS_OF_ARCH[launch.target.arch]
    parameters = bytearray(-(-sum(cubin.parameters[-1]) // 4) * 4 - first)
    for (offset, size), (kind, value) in zip(cubin.parameters, arguments, strict=False):
        parameters[offset - first : offset - first + size] = _encode(kind, value, size, memory)
        held = value.base if isinstance(value, TensorMap) else value
        if isinstance(held, torch.Tensor | Buffer):
            pointers[offset] = held if isinstance(held, Buffer) else memory.buffer_of(held)
    # TMA reads a descriptor among the parameters through a global address.
    mirror = memory.allocate(len(parameters), first % 64)
    mirror.cells.data[:] = np.frombuffer(parameters, U8)

    contents = [
        (0, struct.pack("<6I", launch.warps * WARP_SIZE, 1, 1, *launch.grid)),
        (_SHARED_WINDOW, struct.pack("<Q", SHARED_WINDOW)),
        (_LOCAL_WINDOW, struct.pack("<Q", LOCAL_WINDOW)),
        (_STACK_POINTER, struct.pack("<I", cubin.local_bytes)),
        (_SM_COUNT, struct.pack("<I", launch.sm_count)),
        (_DESCRIPTOR_OF_ARCH[launch.target.arch], bytes(8)),
        *([(_PARAMETER_ADDRESS, struct.pack("<Q", mirror.address))] if launch.target.arch >= 90 else []),
        (first, bytes(parameters)),
    ]
    banks = {0: {key: word for start, raw in contents for key, word in _words(raw, start).items()}}
    for section in cubin.sections:
        if section.startswith(".nv.constant") and (bank := int(section[len(".nv.constant")])):
            banks[bank] = _words(_relocated(launch, section, memory), 0)
    shared_bytes = -(-(RESERVED_SHARED_BYTES + cubin.shared_bytes + launch.shared_bytes) // 128) * 128
    return Binding(launch, memory, banks, pointers, shared_bytes)


def _encode(kind: str, value: Any, size: int, memory: GlobalMemory) -> bytes:
    if isinstance(value, TensorMap):
        return encode_tensor_map(value, memory.address_of(value.base))
    if isinstance(value, torch.Tensor) and kind.startswith("*"):
        bits = memory.address_of(value)
    elif isinstance(value, Buffer):
        bits = value.address
    elif kind in _FLOATS:
        bits = int(encode(np.array([value], F64), _FLOATS[kind])[0])
    else:
        bits = int(value.data_ptr() if hasattr(value, "data_ptr") else value or 0)
    return (bits % (1 << 8 * size)).to_bytes(size, "little")


def _relocated(launch: Launch, section: str, memory: GlobalMemory) -> bytes:
    """A constant bank, with the addresses of the cubin's global tables (such as libdevice's) filled in."""
    body, loaded = bytearray(launch.cubin.sections[section]), {}
    for offset, symbol in launch.cubin.relocations(section):
        if symbol.section.startswith(".nv.global"):
            if symbol.section not in loaded:
                table = launch.cubin.sections[symbol.section]
                loaded[symbol.section] = memory.allocate(len(table))
                loaded[symbol.section].cells.data[:] = np.frombuffer(table, U8)
            struct.pack_into("<Q", body, offset, loaded[symbol.section].address + symbol.offset)
    return bytes(body)


def _words(raw: bytes, start: int) -> dict[int, int]:
    words = np.frombuffer(raw + bytes(-len(raw) % 4), U32).tolist()
    return {start + 4 * index: word for index, word in enumerate(words)}
