"""The `Driver` of a real GPU, through cuda.bindings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .chip import THREADS, Chip
from .driver import DeviceError, Node, extra_module

OLDEST_GENERATION = 8
ADVICE = 'device="cuda-emulator" runs the same kernels without one'


@dataclass(frozen=True)
class Function:
    module: Any
    handle: Any


class Parameters:
    """A node as the driver takes it: with a table of pointers, one to each parameter."""

    def __init__(self, api: Any, node: Node) -> None:
        self.words = np.array([0] * node.scalars + [s.address for s in node.spans], np.uint64)
        start = self.words.ctypes.data
        self.table = np.arange(start, start + self.words.nbytes, 8, dtype=np.uint64)
        self.record = record = api.CUDA_KERNEL_NODE_PARAMS()
        record.func, record.sharedMemBytes = node.function.handle, node.shared_bytes
        record.gridDimX, record.gridDimY, record.gridDimZ = node.blocks, 1, 1
        record.blockDimX, record.blockDimY, record.blockDimZ = THREADS, 1, 1
        record.kernelParams = self.table.ctypes.data


@dataclass(frozen=True)
class Graph:
    template: Any  # kept, because its nodes name those of the executable graph
    executable: Any
    first_node: Any
    first_parameters: Parameters


class Gpu:
    """The first GPU that CUDA_VISIBLE_DEVICES leaves, in the context that all libraries share."""

    def __init__(self) -> None:
        self.api = api = extra_module("cuda.bindings.driver")
        try:
            self.checked(api.cuInit, 0)
        except RuntimeError:
            raise DeviceError(f"CUDA needs a GPU, and found no NVIDIA driver; {ADVICE}") from None
        except DeviceError as error:
            raise DeviceError(f"CUDA needs a GPU, and found none ({error}); {ADVICE}") from None
        device = self.checked(api.cuDeviceGet, 0)

        def attribute(name: str) -> int:
            which = getattr(api.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(self.checked(api.cuDeviceGetAttribute, which, device))

        if (generation := attribute("COMPUTE_CAPABILITY_MAJOR")) < OLDEST_GENERATION:
            raise DeviceError(f"croton needs compute capability 8.0 or later, not {generation}.x")
        self.chip = Chip(attribute("MULTIPROCESSOR_COUNT"))
        self.context = self.checked(api.cuDevicePrimaryCtxRetain, device)
        self.stream = self.call(api.cuStreamCreate, api.CUstream_flags.CU_STREAM_NON_BLOCKING.value)

    def checked(self, function: Any, *arguments: Any) -> Any:
        status, *results = function(*arguments)
        if status == self.api.CUresult.CUDA_SUCCESS:
            return results[0] if results else None
        out_of_memory = status == self.api.CUresult.CUDA_ERROR_OUT_OF_MEMORY
        raise (MemoryError if out_of_memory else DeviceError)(f"{function.__name__}: {status.name}")

    def call(self, function: Any, *arguments: Any) -> Any:
        """The thread may have no context, or that of another library's GPU, which it keeps."""
        self.checked(self.api.cuCtxPushCurrent, self.context)
        try:
            return self.checked(function, *arguments)
        finally:
            self.api.cuCtxPopCurrent()

    def allocate(self, size: int) -> int:
        return int(self.call(self.api.cuMemAlloc, size))

    def free(self, address: int) -> None:
        self.call(self.api.cuMemFree, address)

    def upload(self, address: int, array: np.ndarray) -> None:
        api, source = self.api, array.ctypes.data
        self.call(api.cuMemcpyHtoDAsync, address, source, array.nbytes, self.stream)
        # The driver has made a copy of pageable memory, but reads pinned memory only in its turn.
        kind = api.CUpointer_attribute.CU_POINTER_ATTRIBUTE_MEMORY_TYPE
        try:
            self.call(api.cuPointerGetAttribute, kind, source)
        except DeviceError:
            return  # it knows no pageable memory
        self.synchronise()

    def download(self, address: int, array: np.ndarray) -> None:
        self.call(self.api.cuMemcpyDtoHAsync, array.ctypes.data, address, array.nbytes, self.stream)
        self.synchronise()

    def load(self, ptx: str, name: str, shared_bytes: int) -> Function:
        api = self.api
        module = self.call(api.cuModuleLoadData, ptx.encode() + b"\0")
        handle = self.call(api.cuModuleGetFunction, module, name.encode())
        limit = api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        self.call(api.cuFuncSetAttribute, handle, limit, shared_bytes)
        return Function(module, handle)

    def unload(self, function: Function) -> None:
        self.call(self.api.cuModuleUnload, function.module)

    def record(self, nodes: Sequence[Node]) -> Graph:
        api = self.api
        template = self.call(api.cuGraphCreate, 0)
        parameters = [Parameters(api, node) for node in nodes]
        added: list[Any] = []
        for each in parameters:
            after = added[-1:]
            added.append(
                self.call(api.cuGraphAddKernelNode, template, after, len(after), each.record)
            )
        return Graph(
            template, self.call(api.cuGraphInstantiate, template, 0), added[0], parameters[0]
        )

    def replay(self, graph: Graph, scalars: np.ndarray) -> None:
        api, first = self.api, graph.first_parameters
        if scalars.size:
            # This leaves launches that are already queued alone, as a copy from the host might not.
            first.words[: scalars.size] = scalars
            change = api.cuGraphExecKernelNodeSetParams
            self.call(change, graph.executable, graph.first_node, first.record)
        self.call(api.cuGraphLaunch, graph.executable, self.stream)

    def discard(self, graph: Graph) -> None:
        self.call(self.api.cuGraphExecDestroy, graph.executable)
        self.call(self.api.cuGraphDestroy, graph.template)

    def synchronise(self) -> None:
        self.call(self.api.cuStreamSynchronize, self.stream)
