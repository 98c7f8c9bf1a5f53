"""Every family of schedule is right, and every instruction set can at least be generated."""

import re

import numpy as np
import pytest

import croton
import croton.tensor as T
from croton.tensor.signal.pool import pool_2d
from croton_kernels.codegen.library import vector_library
from croton_kernels.cpu import jit
from croton_kernels.cpu.arrange import arrange
from croton_kernels.cpu.blueprint import source
from croton_kernels.cpu.schedule import Schedule
from croton_kernels.cpu.stream import stream_for
from croton_kernels.cpu.target import TARGETS
from croton_kernels.ir import Axis, Buffer, Layout, Routine
from croton_kernels.ir.algebra import call, load, reduce
from croton_kernels.ir.kernel import tabulate
from random_graphs import compare, generate
from random_graphs.machines import Machine


@pytest.mark.parametrize("target", TARGETS)
def test_a_network_large_enough_for_threads_splits_and_layout_copies(target, floats, agrees):
    x, filters, w, y = T.tensor4("x"), T.tensor4("filters"), T.matrix("w"), T.ivector("y")
    maps = T.nnet.conv2d(x, filters, border_mode="half")
    logits = T.tanh(pool_2d(maps, (2, 2), ignore_border=True)).flatten(2) @ w.T
    cost = T.nnet.categorical_crossentropy(T.nnet.softmax(logits), y).mean()
    # Whole numbers, so that the winner of each pool does not depend on rounding.
    images, weights = (4 * floats(37, 5, 18, 18)).round() / 8, (4 * floats(33, 5, 3, 3)).round() / 8
    arguments = {x: images, filters: weights, w: floats(70, 33 * 81) / 30, y: list(range(37))}
    with Machine(target, threads=3).in_use():
        agrees(arguments, [cost, *T.grad(cost, [x, filters, w])])


def test_a_product_of_a_temporary_too_large_for_the_caches(floats, agrees, monkeypatch):
    monkeypatch.setattr("croton_kernels.cpu.stream.BEYOND_CACHE", 0)
    x, w = T.matrix("x"), T.matrix("w")
    agrees({x: floats(7, 256), w: floats(256, 256)}, [T.tanh(x) @ w], atol=1e-4)


@pytest.mark.parametrize(
    ("target", "instruction"), [("avx512", r"vfmadd\w+\s.*%zmm"), ("neon", r"fmla\s+v\d+\.4s")]
)
def test_kernels_compile_for_other_processors(target, instruction, floats, monkeypatch):
    listings = []

    def also_for_the_real_target(*arguments):
        listings.append(jit.assembly(text := source(*arguments), TARGETS[target]))
        return text

    monkeypatch.setattr("croton_kernels.cpu.blueprint.source", also_for_the_real_target)
    for module in ("jit", "blueprint"):
        monkeypatch.setattr(f"croton_kernels.cpu.{module}.cached", lambda identity, build: build())
    with Machine(target, threads=2).in_use():
        x = T.matrix("x")
        croton.function([x], T.tanh(x @ x))(floats(67, 67))
        assert re.search(instruction, "".join(listings))
        for seed in range(8):
            compare(generate(seed))


@pytest.mark.skipif(not hasattr(vector_library(), "_ZGVeN16v_sinf"), reason="needs glibc on x86")
def test_the_widest_registers_reach_the_c_library_whole():
    x, y = Buffer([16], "float32"), Buffer([16], "float32")
    kernel = tabulate(y, lambda index: call("sin", load(x, index)))
    target = TARGETS["avx512"]
    (step,), layouts = arrange(Routine([kernel], {x: Layout.dense([16])}, [y]), target, 1)
    listing = jit.assembly(source(step, layouts, target), target)
    assert re.search(r"%zmm0\n(.*\n){0,3}.*call.*_ZGVeN16v_sinf", listing)


def test_rows_and_columns_that_are_walked_together_share_the_lanes(floats, agrees, executables):
    x, scale = T.tensor4("x"), T.vector("scale")
    arguments = {x: floats(6, 5, 7, 3), scale: floats(5)}
    agrees(arguments, [x[2:] * scale[:, None, None], x.sum((0, 2, 3))])
    scaling, summing = (kernel for kernel, _ in executables[-1].describe())
    assert [axis.size for axis in scaling.axes] == [4, 5, 21]
    assert [axis.size for r in summing.reductions for axis in r.over] == [6, 21]
    agrees({x: arguments[x]}, [x * T.arange(3).astype("float32"), x[:, :, ::2].sum((2, 3))])


@pytest.mark.parametrize("target", TARGETS)
def test_a_product_whose_lanes_run_across_the_rows_of_its_result(target, floats, agrees):
    x, w = T.tensor4("x"), T.tensor4("w")
    with Machine(target, threads=2).in_use():
        maps = T.nnet.conv2d(x, w, subsample=(3, 5))
        agrees({x: floats(2, 3, 20, 70), w: floats(35, 3, 4, 4)}, [maps], atol=1e-4)


def test_a_guarded_row_of_half_a_wide_vector_reads_nothing_beyond_it(in_new_process):
    def job():
        from random_graphs.machines import Machine

        # A slice's gradient has a guarded load. `set_subtensor` would become a scatter.
        x, first = croton.shared(np.eye(5, 4, -1)[None]), T.lscalar("first")
        row = T.grad(None, x, known_grads={x[:, first : first + 1]: x[:, -1:]})
        flags = T.zeros((5,))
        is_inside = T.grad(flags[first : first + 1].sum(), flags)
        shifted = T.switch(is_inside[None, :, None], row, x)
        with Machine("avx512", threads=1).in_use():
            croton.function([first], updates={x: shifted}, mode="FAST_RUN")(1)
        print(x.get_value()[0, 1].tolist())

    assert in_new_process(job, CROTON_CHECK_MEMORY=1) == "[0.0, 0.0, 0.0, 1.0]"


def test_a_guard_that_proves_true_for_half_of_a_wide_vector(in_new_process):
    def job():
        from random_graphs.machines import Machine

        x, g = T.fvector("x"), T.fvector("g")
        with Machine("avx512", threads=1).in_use():
            f = croton.function([x, g], T.grad(None, x, known_grads={x[2:]: g}), mode="FAST_RUN")
            print(f(np.ones(47, "float32"), np.ones(45, "float32")).sum())

    assert in_new_process(job) == "45.0"


@pytest.mark.parametrize("is_regular", [True, False])
def test_no_prefetch_where_the_data_decides_what_is_read(is_regular):
    x, w = Buffer([40_000, 300], "float32"), Buffer([256, 32], "float32")
    starts, y, k = Buffer([40_000], "int64"), Buffer([40_000, 32], "float32"), Axis(256)

    def element(index):
        row, column = index
        shifted = load(x, [row, k if is_regular else call("add", k, load(starts, [row]))])
        return reduce("dot", [k], call("mul", shifted, load(w, [k, column])))

    kernel, layouts = tabulate(y, element), {b: Layout.dense(b.shape) for b in (x, w)}
    row, column = kernel.axes
    schedule = Schedule(column, 8, {row: 6, column: 2}, (row, column, k))
    assert bool(stream_for(kernel, schedule, layouts)) == is_regular
