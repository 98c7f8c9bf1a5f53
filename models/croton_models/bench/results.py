"""What a run measured, and its form as JSON."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median
from typing import Self

from croton_models.errors import InputError
from croton_models.files import read_json, write_json

FORMAT_VERSION = 1
SMALLEST_CHANGE = 0.1  # Two runs of the same code can differ by less.


@dataclass
class Timing:
    variant: str
    first_call: float
    samples: list[float] = field(default_factory=list)  # seconds a call, one for each round

    @property
    def median(self) -> float:
        return median(self.samples)

    @property
    def spread(self) -> float:
        """The median distance of a sample from the median, as a fraction of it."""
        return median(abs(sample / self.median - 1) for sample in self.samples)

    @property
    def compile_time(self) -> float:
        return max(0, self.first_call - self.median)

    def is_slower_than(self, other: Self) -> bool:
        """By a margin that matters, and in every round."""
        is_far = self.median > (1 + SMALLEST_CHANGE) * other.median
        return is_far and min(self.samples) > max(other.samples)


@dataclass
class Peak:
    flops: float  # a second
    bandwidth: float  # bytes a second


@dataclass
class Result:
    name: str
    fields: str
    dtype: str
    flops: int
    traffic: int  # bytes
    timings: dict[str, Timing] = field(default_factory=dict)
    failure: str | None = None

    @property
    def ours(self) -> Timing:
        return self.timings["croton"]

    @property
    def best_peer(self) -> str | None:
        peers = (engine for engine in self.timings if engine != "croton")
        return min(peers, key=lambda peer: self.timings[peer].median, default=None)

    @property
    def ratio(self) -> float | None:
        """How many times as fast as the best peer croton is."""
        return self.timings[self.best_peer].median / self.ours.median if self.best_peer else None

    def is_memory_bound(self, peak: Peak) -> bool:
        return self.traffic / peak.bandwidth > self.flops / peak.flops

    def share_of(self, peak: Peak) -> float:
        return max(self.traffic / peak.bandwidth, self.flops / peak.flops) / self.ours.median


@dataclass
class Report:
    machine: str
    versions: dict[str, str]
    missing: dict[str, str]
    peaks: dict[str, Peak]  # by dtype
    results: list[Result] = field(default_factory=list)

    @property
    def timed(self) -> list[Result]:
        return [result for result in self.results if not result.failure]

    def label(self, result: Result) -> str:
        return result.name if len(self.peaks) == 1 else f"{result.name} {result.dtype}"

    def save(self, path: Path) -> None:
        write_json(path, {"format_version": FORMAT_VERSION, **asdict(self)})

    @classmethod
    def load(cls, path: Path) -> Self:
        saved = read_json(path)
        try:
            if (version := saved.pop("format_version")) != FORMAT_VERSION:
                raise InputError(f"{path} has format version {version}, not {FORMAT_VERSION}")
            saved["peaks"] = {dtype: Peak(**peak) for dtype, peak in saved["peaks"].items()}
            saved["results"] = [Result(**result) for result in saved["results"]]
            for result in saved["results"]:
                result.timings = {name: Timing(**t) for name, t in result.timings.items()}
            return cls(**saved)
        except (AttributeError, KeyError, TypeError):
            raise InputError(f"{path} was not written by croton bench") from None
