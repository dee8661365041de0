"""The cycles of day, week and year, as waves that a network reads beside a time itself."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats
from skbayesbp._inputs.tables.times import Clock

# Each period in days, and its number of waves. Three give every day of the week a value of its own.
_CYCLES = {"day": (1.0, 4), "week": (7.0, 3), "year": (365.2425, 4)}
_FEWEST_TURNS = 1.5  # with fewer, a cycle is hard to tell from the trend
_LEAST_VARIANCE = 0.05  # of a wave, which is 1 if the rows cover all its phases


@dataclass(frozen=True)
class Cycles:
    """A sine for each wave, and then a cosine for each."""

    names: tuple[str, ...]  # of the cycle that each wave belongs to
    harmonics: Floats  # turns per cycle
    frequencies: Floats  # turns per day
    amplitudes: Floats

    @classmethod
    def of(cls, days: Floats, clock: Clock) -> "Cycles":
        """Take the cycles that `days` go through often enough, and at more than one phase."""
        waves: list[tuple[str, float, float, float]] = []
        is_time_of_day = clock.kind == "times of day"
        for name, (period, n_waves) in _CYCLES.items():
            is_covered = period == 1 if is_time_of_day else np.ptp(days) >= _FEWEST_TURNS * period
            if is_covered and np.var(np.exp(2j * np.pi * (days / period % 1))) > _LEAST_VARIANCE:
                # Faster waves start smaller, and a whole cycle varies as much as one input does.
                harmonics = np.arange(1.0, n_waves + 1)
                sizes = 1 / harmonics / np.linalg.norm(1 / harmonics)
                waves += zip([name] * n_waves, harmonics, harmonics / period, sizes, strict=True)
        names, *numbers = zip(*waves, strict=True) if waves else [()] * 4
        return cls(tuple(names), *(np.array(each, dtype=float) for each in numbers))

    def __len__(self) -> int:
        return 2 * len(self.names)

    @property
    def labels(self) -> list[str]:
        pairs = list(zip(self.names, self.harmonics, strict=True))
        return [f"{name} {wave} {turns:g}" for wave in ("sine", "cosine") for name, turns in pairs]

    def __call__(self, days: Floats) -> Floats:
        angles = 2 * np.pi * (days[:, None] * self.frequencies % 1)
        return np.hstack([self.amplitudes * np.sin(angles), self.amplitudes * np.cos(angles)])

    def slopes_at(self, days: Floats) -> Floats:
        sines, cosines = np.hsplit(self(days), 2)
        return np.asarray(2 * np.pi * np.tile(self.frequencies, 2) * np.hstack([cosines, -sines]))
