"""The real driver's side of `Driver`, against a stand-in for the functions of cuda.bindings."""

import ctypes
import gc
import inspect
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import get_ident

import numpy as np
import pytest
from cuda.bindings import driver as api

import croton
import croton.tensor as T
from croton.native import device as plumbing
from croton_kernels.cuda.device import Device
from croton_kernels.cuda.driver import DeviceError, Span
from croton_kernels.cuda.emulator.grid import Function
from croton_kernels.cuda.gpu import Gpu


def words_at(address, count):
    return list((ctypes.c_uint64 * count).from_address(address))


class Bindings:
    """Its handles and records are those of cuda.bindings, and its kernels run on the emulator."""

    def __init__(self):
        self.things, self.memory, self.pinned, self.queue = [None], {}, set(), []
        self.contexts = defaultdict(list)  # each thread's stack
        self.generation = 9

    def install(self, monkeypatch):
        for name in (name for name in vars(Bindings) if name.startswith("cu")):
            monkeypatch.setattr(
                api, name, self.wrapped(name, inspect.signature(getattr(api, name)))
            )

    def wrapped(self, name, signature):
        def call(*arguments):
            signature.bind(*arguments)
            if not name.startswith(("cuInit", "cuDevice", "cuCtx")):
                assert self.contexts[get_ident()][-1] is self.primary
            result = getattr(self, name)(*arguments)
            if isinstance(result, api.CUresult):
                return result, None
            return api.CUresult.CUDA_SUCCESS, *([] if result is None else [result])

        call.__name__ = name
        return call

    def keep(self, kind, thing=None):
        self.things.append(thing)
        return kind(len(self.things) - 1)

    def launch_of(self, record):
        assert (record.blockDimX, record.blockDimY, record.blockDimZ) == (256, 1, 1)
        function, limit = self.things[int(record.func)]
        assert record.sharedMemBytes <= limit
        pointers = words_at(record.kernelParams, len(function.program.parameters))
        words = [words_at(pointer, 1)[0] for pointer in pointers]
        spans = [
            Span(word, start + len(memory) - word)
            for word in words
            for start, memory in self.memory.items()
            if start <= word < start + len(memory)
        ]
        scalars = words[: len(words) - len(spans)]
        return lambda blocks=record.gridDimX: function.launch(blocks, limit, scalars, spans)

    def cuInit(self, flags):
        return None if self.generation else api.CUresult.CUDA_ERROR_NO_DEVICE

    def cuDeviceGet(self, ordinal):
        return api.CUdevice(ordinal)

    def cuDeviceGetAttribute(self, attribute, device):
        return self.generation if attribute.name.endswith("MAJOR") else 132

    def cuDevicePrimaryCtxRetain(self, device):
        self.primary = self.keep(api.CUcontext)
        return self.primary

    def cuCtxPushCurrent(self, context):
        self.contexts[get_ident()].append(context)

    def cuCtxPopCurrent(self):
        return self.contexts[get_ident()].pop()

    def cuStreamCreate(self, flags):
        return self.keep(api.CUstream)

    def cuStreamSynchronize(self, stream):
        assert isinstance(stream, api.CUstream)
        while self.queue:
            self.queue.pop(0)()

    def cuPointerGetAttribute(self, attribute, address):
        return 1 if address in self.pinned else api.CUresult.CUDA_ERROR_INVALID_VALUE

    def cuMemAlloc(self, size):
        if size > 2**30:
            return api.CUresult.CUDA_ERROR_OUT_OF_MEMORY
        memory = np.empty(size, np.uint8)
        self.memory[memory.ctypes.data] = memory
        return api.CUdeviceptr(memory.ctypes.data)

    def cuMemcpyHtoDAsync(self, target, source, size, stream):
        staged = source if source in self.pinned else ctypes.string_at(source, size)
        self.queue.append(partial(ctypes.memmove, target, staged, size))

    def cuMemcpyDtoHAsync(self, target, source, size, stream):
        self.queue.append(partial(ctypes.memmove, target, source, size))

    def cuModuleLoadData(self, image):
        assert image.endswith(b"\0")
        return self.keep(api.CUmodule, image[:-1].decode())

    def cuModuleGetFunction(self, module, name):
        assert f".entry {name.decode()}(" in self.things[int(module)]
        return self.keep(api.CUfunction, [Function(self.things[int(module)]), 0])

    def cuFuncSetAttribute(self, function, attribute, value):
        self.things[int(function)][1] = value

    def cuGraphCreate(self, flags):
        return self.keep(api.CUgraph, {})

    def cuGraphAddKernelNode(self, graph, after, count, record):
        nodes, node = self.things[int(graph)], self.keep(api.CUgraphNode)
        assert list(map(int, after)) == list(nodes)[-1:] and count == len(after)
        nodes[int(node)] = self.launch_of(record)
        return node

    def cuGraphInstantiate(self, graph, flags):
        return self.keep(api.CUgraphExec, dict(self.things[int(graph)]))

    def cuGraphExecKernelNodeSetParams(self, graph, node, record):
        self.things[int(graph)][int(node)] = self.launch_of(record)

    def cuGraphLaunch(self, graph, stream):
        self.queue += self.things[int(graph)].values()

    def cuMemFree(self, address):
        del self.memory[address]

    def cuModuleUnload(self, handle):
        self.things[int(handle)] = None

    cuGraphDestroy = cuGraphExecDestroy = cuModuleUnload


@pytest.fixture
def bindings(monkeypatch):
    stand_in = Bindings()
    stand_in.install(monkeypatch)
    monkeypatch.setattr(plumbing, "open_device", lambda name: Device(Gpu()))
    return stand_in


def test_a_step_from_any_thread(bindings, floats):
    start, rate = floats(70, 70), T.scalar("rate")
    w = croton.shared(start)
    step = croton.function([rate], w.sum(), updates={w: w - rate * (w @ w)}, device="cuda")
    for value in (0.5, 0.25):
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(step, value).result() == pytest.approx(start.sum(), rel=1e-4)
        start = start - value * (start @ start)
    np.testing.assert_allclose(w.get_value(), start, atol=1e-4)


def test_a_thread_keeps_the_context_of_another_library(bindings):
    x, other = T.vector("x"), bindings.keep(api.CUcontext)
    double = croton.function([x], 2 * x, device="cuda")
    double([1])
    bindings.contexts[get_ident()][:] = [other]
    assert double([1, 2]).tolist() == [2, 4]
    assert bindings.contexts[get_ident()] == [other]


@pytest.mark.parametrize("is_pinned", [False, True])
def test_an_argument_may_change_once_its_call_returns(is_pinned, bindings):
    total, x, values = croton.shared(np.zeros(3)), T.dvector("x"), np.zeros(3)
    add = croton.function([x], updates={total: total + x}, device="cuda")
    bindings.pinned = {values.ctypes.data} if is_pinned else set()
    for n in range(5):
        values[:] = n
        add(values)
    assert total.get_value().tolist() == [10, 10, 10]


def test_what_has_died_is_released_at_the_next_allocation(bindings):
    x = T.vector("x")
    double = croton.function([x], 2 * x, device="cuda")
    double([1])
    double.program.versions.clear(), double.program.candidates.clear()
    gc.collect()
    assert double([1, 2]).tolist() == [2, 4]
    assert len(bindings.memory) == 1
    with pytest.raises(MemoryError, match=r"2,048\.0 MiB"):
        double.program.device.allocate(double, 2**31, "tests")


@pytest.mark.parametrize(("generation", "message"), [(0, "NO_DEVICE"), (7, r"8\.0 or later")])
def test_a_missing_or_old_gpu(generation, message, bindings):
    bindings.generation = generation
    with pytest.raises(DeviceError, match=message):
        croton.function([], [], device="cuda")


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with pytest.raises(DeviceError, match=r"\.\[cuda\]"):
        Gpu()


def test_the_command_line_gives_one_line_and_never_falls_back(tmp_path):
    command = [sys.executable, "-m", "croton_models", "train", "logreg", "--device", "cuda"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("croton: CUDA needs a GPU")
    assert "Traceback" not in done.stderr
