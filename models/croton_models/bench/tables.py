"""A report as text."""

from collections.abc import Iterator
from statistics import geometric_mean

from croton_models.bench.peers import PEERS, TITLES
from croton_models.bench.results import Report, Result
from croton_models.columns import aligned


def heading(report: Report) -> Iterator[str]:
    yield report.machine
    yield ", ".join(f"{TITLES[engine]} {version}" for engine, version in report.versions.items())
    for peer, reason in report.missing.items():
        yield f"missing: {PEERS[peer]} ({reason}); install it, or pass --python {peer}=PATH"
    for dtype, peak in report.peaks.items():
        yield f"{dtype} peak: {peak.flops / 1e9:,.0f} GFLOP/s, {peak.bandwidth / 1e9:,.0f} GB/s"


def table(report: Report) -> Iterator[str]:
    timed = report.timed
    peers = [peer for peer in PEERS if any(peer in result.timings for result in timed)]
    header = ["case", "croton", "spread", "rate", "of peak", "compile", *map(PEERS.get, peers)]
    rows = [[*own_cells(result, report), *peer_cells(result, peers)] for result in timed]
    if rows:
        yield from aligned([[*map(str, header), "ratio"], *rows])
    if ratios := [result.ratio for result in timed if result.ratio]:
        yield f"croton is {geometric_mean(ratios):.2f}x as fast as the best peer (geometric mean)"
    if alone := [report.label(result) for result in timed if not result.ratio]:
        yield f"no peer checked: {', '.join(alone)}"
    for result in report.results:
        if result.failure:
            yield f"{report.label(result)} was not timed: {result.failure}"


def own_cells(result: Result, report: Report) -> list[str]:
    ours, peak = result.ours, report.peaks[result.dtype]
    is_memory_bound = result.is_memory_bound(peak)
    amount, unit = (result.traffic, "GB/s   ") if is_memory_bound else (result.flops, "GFLOP/s")
    return [
        report.label(result),
        duration(ours.median),
        f"{ours.spread:.1%}",
        f"{amount / ours.median / 1e9:,.1f} {unit}",
        f"{result.share_of(peak):.0%}",
        f"{ours.compile_time:.2f} s",
    ]


def peer_cells(result: Result, peers: list[str]) -> list[str]:
    times = (duration(result.timings[p].median) if p in result.timings else "-" for p in peers)
    return [*times, f"{result.ratio:.2f}x" if result.ratio else "-"]


def brief(result: Result) -> str:
    time = duration(result.ours.median).strip()
    return f"{time}, {result.ratio:.2f}x {PEERS[result.best_peer]}" if result.best_peer else time


def duration(seconds: float) -> str:
    unit, size = ("us", 1e-6) if seconds < 1e-3 else ("ms", 1e-3) if seconds < 1 else ("s ", 1)
    amount = seconds / size
    return f"{amount:.{0 if amount >= 100 else 1 if amount >= 10 else 2}f} {unit}"


def changes(report: Report, earlier: Report) -> tuple[list[str], list[str]]:
    """A table of croton's times then and now, and the cases that have become slower."""
    known = {(old.name, old.fields, old.dtype): old.ours for old in earlier.timed}
    rows, regressions = [["case", "before", "now", "change", ""]], []
    for result in report.timed:
        label, now = report.label(result), result.ours
        before = known.get((result.name, result.fields, result.dtype))
        if before is None:
            rows.append([label, "-", duration(now.median), "-", "new"])
            continue
        verdict = "faster" if before.is_slower_than(now) else ""
        if now.is_slower_than(before):
            verdict = "SLOWER"
            regressions.append(label)
        change = f"{now.median / before.median - 1:+.0%}"
        rows.append([label, duration(before.median), duration(now.median), change, verdict])
    return list(aligned(rows)), regressions
