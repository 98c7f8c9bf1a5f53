import json
import sys

import numpy as np
import pytest
from PIL import Image

from croton_models.bench import suite, tables
from croton_models.bench.contest import Disqualified, open_contest, require_agreement
from croton_models.bench.engines import on_croton
from croton_models.bench.peers import PEERS
from croton_models.bench.results import Peak, Report, Result, Timing
from croton_models.bench.worker import Pacer

QUICK = "bench --rounds 2 --seconds 0.001"
IMAGES = "batch=3,image=2x9x8,window=3"
KERNELS = [
    "gemm:m=5,k=7,n=3",
    f"conv:{IMAGES},filters=4",
    f"conv-dx:{IMAGES},filters=4",
    f"conv-dw:{IMAGES},filters=4",
    f"pool:{IMAGES}",
    "kmeans-assign:points=30,dimensions=4,centroids=5",
    "arithmetic:length=37",
    "tanh-exp:length=37",
    "sum-columns:rows=5,columns=9",
    "softmax:rows=5,columns=9,axis=0",
]
CORNERS = [
    "gemm-tn:m=5,k=7,n=3",
    "gemm-batched:m=5,k=7,n=3,batch=2",
    "predict-one:inputs=9,hidden=5",
    "argmax-short:rows=9",
    "batch-norm:rows=9,columns=4",
    "cumsum-rows:rows=3,columns=4",
    "channels-first:shape=2x5x3",
    "scatter:rows=4,columns=3,picks=9",
    "recurrence:steps=3,batch=2,units=4",
    "normal",
    "read-csv:rows=9,columns=3",
]
STEPS = [f"lenet:{IMAGES},filters=4,hidden=6,l2=0.01", "da:batch=3,image=12,outputs=5"]


def report_of(samples, **peers):
    timings = {name: Timing("", 1.0, times) for name, times in {"croton": samples, **peers}.items()}
    result = Result("gemm", "m=1", "float32", flops=10**8, traffic=10**6, timings=timings)
    return Report("a machine", {}, {}, {"float32": Peak(2e11, 1e10)}, [result])


@pytest.fixture(scope="module")
def contest():
    """With whichever peers are installed. NumPy always is."""
    with open_contest(
        list(PEERS), {}, "cpu", rounds=1, seconds=1e-3, torch_compile=False
    ) as opened:
        yield opened


@pytest.mark.parametrize("word", KERNELS + CORNERS + STEPS)
def test_installed_peers_agree_with_croton(contest, word, caplog):
    result = contest.measure(word, suite.resized(word), "float64")
    assert not result.failure and not caplog.text
    assert ("numpy" in result.timings) == (word not in STEPS)


@pytest.mark.parametrize("word", [KERNELS[0], STEPS[0]])
def test_results_that_stay_on_a_device_are_fetched_for_the_check(word):
    case = suite.resized(word)
    operands = case.operands("float32")
    on_host, on_device = (
        Pacer(next(on_croton.variants(case, operands, device)), case).results
        for device in ("cpu", "cuda-emulator")
    )
    wanted = case.comparable(on_host, operands)
    assert wanted.any()
    np.testing.assert_allclose(case.comparable(on_device, operands), wanted, atol=1e-5)


@pytest.mark.parametrize("fault", [0.01, np.nan])
def test_one_wrong_number_disqualifies_a_case(fault):
    case = suite.resized("gemm:m=50,k=7,n=30")
    left, right = operands = case.operands("float32")
    wrong = left @ right
    wrong[3, 4] += fault
    with pytest.raises(Disqualified, match="PyTorch and croton differ"):
        require_agreement(case, operands, {"croton": [[left @ right]], "torch": [[wrong]]})


def test_a_run_prints_writes_and_compares(cli, tmp_path):
    cases = f"{KERNELS[0]} {STEPS[1]}"
    outcome = cli(f"{QUICK} {cases} --peers numpy --dtype float32,float64 --out first")
    assert outcome.status == 0
    assert "[4/4]" in outcome.err
    assert "NumPy" in outcome.out and "no peer checked: da:" in outcome.out
    saved = json.loads((tmp_path / "first/results.json").read_text())
    gemm = saved["results"][0]
    assert (gemm["flops"], gemm["traffic"]) == (2 * 5 * 7 * 3, 4 * (35 + 21 + 15))
    assert [len(timing["samples"]) for timing in gemm["timings"].values()] == [2, 2]
    for name in ("ratios.png", "roofline.png"):
        assert Image.open(tmp_path / "first" / name).width > 500
    assert cli(f"{QUICK} gemm --out first").refused("first", "--overwrite")

    gemm["timings"]["croton"]["samples"] = [1e-12]
    (tmp_path / "unbeatable.json").write_text(json.dumps(saved))
    outcome = cli(f"{QUICK} {KERNELS[0]} --peers none --compare unbeatable.json")
    assert outcome.status == 1
    assert "SLOWER" in outcome.out and "slower than in unbeatable.json: gemm" in outcome.err


def test_peers_that_are_missing_or_die_leave_the_others_running(tmp_path, monkeypatch, caplog):
    (tmp_path / "jax.py").write_text("raise ImportError('no JAX here')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with open_contest(
        ["numpy", "jax"], {"numpy": sys.executable}, "cpu", 1, 1e-3, False
    ) as contest:
        assert contest.missing == {"jax": "no JAX here"}
        contest.processes["numpy"].child.kill()
        result = contest.measure("small", suite.resized(KERNELS[0]), "float32")
    assert list(result.timings) == ["croton"]
    assert "NumPy failed at small: its process ended" in caplog.text
    assert all(process.child.poll() is not None for process in contest.processes.values())


def test_a_peer_must_start_in_the_interpreter_named_for_it(cli, tmp_path):
    python = tmp_path / "python"
    python.write_text("#!/bin/sh\necho 'No module named numpy' >&2\n")
    python.chmod(0o755)
    outcome = cli(f"{QUICK} gemm --peers jax --python jax={python}")
    assert outcome.refused("cannot start JAX", "No module named numpy")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("gem", "no such case"),
        ("gemm:m=0", "m takes whole numbers of 1 or more"),
        ("gemm:rows=3", "among m, k, n"),
        ("gemm:m=9999999,n=9999999", "GB"),
        ("conv:window=13", "13x13 window does not fit in 12x12"),
        ("pool:image=28x28", "CHANNELSxROWSxCOLUMNS"),
        ("lenet:filters=4x4x4", "does not fit in 4x4"),
        ("lenet:image=1x5x5", "too small to pool"),
        ("softmax:axis=2", "axes 0 and 1"),
        ("mlp:activation=gelu", "tanh, sigmoid, relu"),
        ("mlp:rate=fast", "rate is a number"),
        ("da:corruption=1", "under 1"),
        ("--dtype float16", "float32, float64"),
        ("--python jax=nowhere", "not a program"),
        ("--compare absent.json", "absent.json"),
        ("--compare other.json", "not written by croton bench"),
    ],
)
def test_bad_requests_are_refused_in_a_line(cli, tmp_path, words, cause):
    (tmp_path / "other.json").write_text("[]")
    assert cli(f"bench {words}").refused(cause)


def test_the_list_can_be_typed_back(cli):
    lines = [line.strip() for line in cli("bench --list").out.splitlines() if ":" in line]
    assert list(suite.choose(lines).values()) == list(suite.choose(list(suite.GROUPS)).values())


def test_a_step_counts_three_products_a_layer_but_two_for_the_first():
    assert suite.STEPS["mlp"].flops == 2 * 20 * (2 * 784 * 500 + 3 * 500 * 10)


def test_the_table_gives_the_median_the_share_of_peak_and_the_ratio_to_the_best_peer():
    report = report_of([0.9e-3, 1e-3, 5e-3], numpy=[9e-3], torch=[3e-3])
    row = " ".join(list(tables.table(report))[1].split())
    assert row == "gemm 1.00 ms 10.0% 100.0 GFLOP/s 50% 1.00 s 9.00 ms 3.00 ms 3.00x"


@pytest.mark.parametrize(
    ("now", "regressions"),
    [([1.3, 1.3, 1.4], ["gemm"]), ([1.05] * 3, []), ([1.0, 1.3, 1.4], []), ([0.5] * 3, [])],
)
def test_only_a_clear_slowdown_is_a_regression(now, regressions):
    assert tables.changes(report_of(now), report_of([0.99, 1.0, 1.01]))[1] == regressions
