"""Makes torch look as if it had a GPU. Every tensor lives on the CPU, and says that it is on `cuda:0`."""

from collections.abc import Callable
from functools import partial, wraps
from types import SimpleNamespace
from typing import Any
from weakref import WeakSet

import torch
from torch._library.custom_ops import CustomOpDef
from torch.autograd.function import BackwardCFunction
from torch.overrides import TorchFunctionMode
from triton.runtime import driver

from powerstudy.prediction.scripts.idle import Idle
from powerstudy.prediction.scripts.record import Request
from powerstudy.simulator.host import unwatched
from powerstudy.simulator.targets import REGISTERS_PER_SM, WARP_SIZE, find_target

_CUDA, _CPU = torch.device("cuda", 0), torch.device("cpu")
_ANSWERS = {torch.Tensor.device: _CUDA, torch.Tensor.is_cuda: True, torch.Tensor.is_cpu: False}


def _names_cuda(value: object) -> bool:
    return str(value).partition(":")[0] == "cuda" if isinstance(value, str | torch.device) else False


class OnCuda(TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.addressed: WeakSet[torch.UntypedStorage] = WeakSet()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(func, "__name__", ""), dict(kwargs or {})
        if name == "__get__" and func.__self__ in _ANSWERS:
            return func(*args) if args[0].is_meta else _ANSWERS[func.__self__]
        if name in ("cuda", "pin_memory"):
            return args[0]
        if name in ("get_device", "record_stream"):
            return 0
        if name == "data_ptr":
            self.addressed.add(args[0].untyped_storage())
        if name == "type":
            args = [each.replace("torch.cuda.", "torch.") if isinstance(each, str) else each for each in args]
        if name == "to":
            args = [
                _CPU if n == 1 and (_names_cuda(each) or type(each) is int) else each
                for n, each in enumerate(args)
            ]
        if name not in ("device", "_parse_to") and (
            _names_cuda(kwargs.get("device")) or type(kwargs.get("device")) is int
        ):
            kwargs["device"] = _CPU
        kwargs.pop("pin_memory", None)
        return func(*args, **kwargs)


class _Generator(torch.Generator):
    def __new__(cls, device: object = None) -> "_Generator":
        return super().__new__(cls, "cpu")  # type: ignore[call-arg]


def stand_in_for_cuda(request: Request, mode: OnCuda) -> None:
    """Call it inside `capture`."""
    gpu, target = request.gpu, find_target(request.gpu.arch)
    major, minor = divmod(gpu.arch, 10)
    properties = SimpleNamespace(
        name=request.gpu_name,
        uuid="00000000-0000-0000-0000-000000000000",
        major=major,
        minor=minor,
        total_memory=request.memory_bytes,
        multi_processor_count=gpu.sm_count,
        L2_cache_size=gpu.l2_bytes,
        warp_size=WARP_SIZE,
        regs_per_multiprocessor=REGISTERS_PER_SM,
        max_threads_per_multi_processor=target.warps_per_sm * WARP_SIZE,
        shared_memory_per_multiprocessor=target.shared_bytes_per_sm,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=target.shared_bytes_per_block,
    )
    answers = {
        **dict.fromkeys(("is_available", "is_bf16_supported"), True),
        **dict.fromkeys(("current_device", "memory_allocated", "max_memory_allocated"), 0),
        **dict.fromkeys(("memory_reserved", "max_memory_reserved"), 0),
        **dict.fromkeys(("init", "synchronize", "set_device", "set_stream", "empty_cache"), None),
        **dict.fromkeys(("manual_seed", "manual_seed_all", "reset_peak_memory_stats"), None),
        **dict.fromkeys(("reset_max_memory_allocated", "reset_accumulated_memory_stats"), None),
        **dict.fromkeys(
            ("_sleep", "graph_pool_handle", "ipc_collect", "set_per_process_memory_fraction"), None
        ),
        "memory_summary": repr(Idle()),
        "get_arch_list": [f"sm_{gpu.arch}"],
        "is_current_stream_capturing": False,
        "device_count": 1,
        "get_device_name": request.gpu_name,
        "get_device_capability": (major, minor),
        "get_device_properties": properties,
        "mem_get_info": (request.memory_bytes, request.memory_bytes),
    }
    for name, answer in answers.items():
        setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
    for name in (
        "Stream",
        "CUDAGraph",
        "current_stream",
        "default_stream",
        "device",
        "device_of",
        "stream",
        "graph",
    ):
        setattr(torch.cuda, name, Idle)
    # Random tensors are drawn on the CPU.
    vars(torch.cuda).update(
        get_rng_state=lambda device=None: torch.get_rng_state(),
        set_rng_state=lambda state, device=None: torch.set_rng_state(state),
        initial_seed=torch.initial_seed,
        default_generators=(torch.default_generator,),
    )
    for kind in ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short"):
        setattr(torch.cuda, f"{kind}Tensor", getattr(torch, f"{kind}Tensor"))
    vars(torch.accelerator).update(
        synchronize=torch.cuda.synchronize, current_device_index=torch.cuda.current_device
    )
    torch.serialization.register_package(
        0, lambda _: None, lambda storage, place: storage if _names_cuda(place) else None
    )
    _complete_triton_driver(gpu.dram_bytes_per_s, target.typical_bus_bytes)
    torch.Generator = _Generator  # type: ignore[misc]
    # On CPU tensors it would build C++, not Triton. Its operators run one by one and are listed.
    torch.compile = lambda function=None, **_: function or (lambda later: later)  # type: ignore[assignment]
    torch.version.cuda = torch.version.cuda or "12.8"
    _redirect_scopes()
    _follow_callbacks(mode)


def _complete_triton_driver(dram_bytes_per_s: float, bus_bytes: int) -> None:
    properties = driver.active.get_device_properties() | {
        # Two transfers a clock, which is in kHz.
        "mem_clock_rate": round(dram_bytes_per_s / bus_bytes / 2e3),
        "mem_bus_width": 8 * bus_bytes,
    }
    vars(driver.active).update(
        get_active_torch_device=lambda: _CUDA,
        get_device_interface=lambda: torch.cuda,
        get_device_properties=lambda device=None: properties,
        get_empty_cache_for_benchmark=lambda: torch.empty(1),
        clear_cache=Idle,
    )


def _redirect_scopes() -> None:
    set_default_device, start_autocast = torch.set_default_device, torch.autocast.__init__

    def set_default(device: Any) -> None:
        with unwatched():
            set_default_device(None if _names_cuda(device) else device)

    def autocast(scope: Any, device_type: str, dtype: Any = None, *rest: Any, **more: Any) -> None:
        if device_type == "cuda":
            device_type, dtype = "cpu", dtype or torch.float16
        start_autocast(scope, device_type, dtype, *rest, **more)

    torch.set_default_device = set_default
    torch.autocast.__init__ = autocast  # type: ignore[method-assign,assignment]


def _follow_callbacks(mode: OnCuda) -> None:
    """The mode is off while it handles a call, and so in the script's code that torch calls back."""

    def in_mode(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            with torch._C._EnableTorchFunction(), mode:
                return function(*arguments, **keywords)

        return call

    def register(operator: Any, device_types: Any, function: Any = None) -> Any:
        if function is None:
            return partial(register, operator, device_types)
        register_kernel(
            operator, None if device_types in ("cuda", ["cuda"]) else device_types, in_mode(function)
        )
        return function

    register_kernel = CustomOpDef.register_kernel
    CustomOpDef.register_kernel = register  # type: ignore[method-assign]
    BackwardCFunction.apply = in_mode(BackwardCFunction.apply)  # type: ignore[method-assign]
