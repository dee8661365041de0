"""Train wide networks side by side, by minibatches, each on its own rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from skbayesbp._core.backend import (
    Array,
    Floats,
    Integers,
    contiguous,
    moved_to,
    namespace,
    single,
    to_numpy,
)
from skbayesbp._terms.networks.wide import WideNetworks

_STEP, _WARM_UP_STEPS, _STEADY_SHARE = 0.005, 30, 0.4
_QUICKER = {"gains": 2.0, "frequencies": 2 * np.pi}
_MOMENTUM, _MEMORY, _AVERAGING = 0.9, 0.95, 0.995
_DROPOUT = 0.2
# Like any fixed prior's, the pull of weight decay falls as the rows grow beyond this number.
_ROWS_AT_FULL_DECAY = 500
_BATCHES_PER_PASS, _BATCH_SIZES, _FEWEST_STEPS = 96, (128, 1024), 20


def batch_plan(n_rows: int) -> tuple[int, int]:
    """Return the rows in a batch and the steps in a round, which passes over all of them."""
    size = min(int(np.clip(n_rows // _BATCHES_PER_PASS, *_BATCH_SIZES)), n_rows)
    return size, max(n_rows // size, _FEWEST_STEPS)


class MinibatchDescent:
    """All the weights lie in one float32 vector, so that a step is a few passes over it."""

    def __init__(
        self,
        start: WideNetworks,
        inputs: Floats,
        counts: Floats,
        n_rounds: int,
        random: np.random.Generator,
        *,
        is_noisy: bool,
        reference: Array = None,
    ) -> None:
        """Each network has its own `counts` of the rows. Only noisy targets need holding back."""
        self.start, self.random, self.is_noisy = start, random, is_noisy
        self.reference = single(np.zeros(0) if reference is None else reference)  # shows the device
        self.inputs, self.totals = inputs.astype(np.float32, copy=False), counts.cumsum(axis=1)
        n_rows = int(np.count_nonzero(counts, axis=1).max())
        self.batch_size, self.steps_per_round = batch_plan(n_rows)
        self.n_steps, self.last_step = 0, n_rounds * self.steps_per_round

        self.weights = self._vector(start.arrays)
        self.average = self._vector(start.arrays)
        self.gradient, self.momentum, self.squares = (0 * self.weights for _ in range(3))
        self.speeds = self._vector({name: _QUICKER.get(name, 1.0) for name in start.arrays})
        decay = is_noisy * min(_ROWS_AT_FULL_DECAY / n_rows, 1.0)
        decayed = ("weights", "mixing", "table")
        self.decays = self._vector({n: decay * n.startswith(decayed) for n in start.arrays})
        # Orthogonal steps fit a noise-free function far sooner, and noisy targets no better.
        pairs = zip(
            *(self._viewed(v).layers[:-1] for v in (self.momentum, self.gradient)), strict=True
        )
        self.matrices = [(sums[0], steps[0]) for sums, steps in pairs if not is_noisy]
        # A batch's dropout is a window on one long draw, since drawing costs more than the layer.
        size = 2 * len(start) * self.batch_size * max(start.sizes[1:])
        self.kept = moved_to(self.reference, (random.random(size) > _DROPOUT) / (1 - _DROPOUT))
        # A level seen c times is hidden once in c + 1, so that an unknown one is learnt too.
        levels = self.inputs[:, start.n_inputs :].astype(np.intp).T + 1
        seen = np.reshape([np.bincount(own)[own] for own in levels], levels.shape)
        self.hiding = 1 / (1 + seen.T)

    def networks_at(self, vector: Array) -> WideNetworks:
        """Return a copy, in NumPy."""
        return self._viewed(to_numpy(vector).astype(np.float32))

    def _viewed(self, vector: Array) -> WideNetworks:
        arrays, end = {}, 0
        for name, array in self.start.arrays.items():
            arrays[name] = vector[end : (end := end + array.size)].reshape(array.shape)
        return replace(self.start, arrays=arrays)

    def play_round(
        self,
        slopes_of: Callable[[Any, Integers], Any],
        n_shaping: int,
        check_deadline: Callable[[], object] = bool,
    ) -> None:
        """`slopes_of` gives those of the cost in some rows' outputs, of which only the first
        `n_shaping` shape the features.
        """
        networks, gradients = self._viewed(self.weights), self._viewed(self.gradient).arrays
        for rows in self._batches():
            check_deadline()
            batch = self.inputs[rows]
            if networks.n_levels:
                is_hidden = self.random.random(self.hiding[rows].shape) < self.hiding[rows]
                batch[..., networks.n_inputs :][is_hidden] = -1
            dropout = self._dropout if self.is_noisy else None
            done = networks.forward(moved_to(self.reference, batch), dropout)
            outputs = moved_to(self.inputs, done.outputs).reshape(rows.size, -1)
            slopes = slopes_of(outputs, rows.ravel()).reshape(done.outputs.shape) / self.batch_size
            networks.backward(done, moved_to(self.reference, slopes), n_shaping, gradients)
            self._step()

    def _batches(self) -> Iterator[Any]:
        """Yield the (n_networks, batch_size) rows of each step of a round."""
        n_drawn = self.steps_per_round * self.batch_size
        # Evenly spaced draws visit each row as often as its count asks, to within one.
        places = (np.arange(n_drawn) + self.random.random()) / n_drawn
        drawn = [np.searchsorted(own, places * own[-1], side="right") for own in self.totals]
        orders = self.random.permuted(drawn, axis=1)
        yield from np.reshape(orders, (len(orders), -1, self.batch_size)).swapaxes(0, 1)

    def _dropout(self, shape: tuple[int, ...]) -> Any:
        size = shape[0] * shape[1] * shape[2]
        return self.kept[self.random.integers(len(self.kept) - size) :][:size].reshape(shape)

    def _step(self) -> None:
        self.n_steps += 1
        left = (1 - (self.n_steps - 1) / self.last_step) / (1 - _STEADY_SHARE)
        size = _STEP * min(self.n_steps / _WARM_UP_STEPS, left, 1.0)
        xp, work = namespace(self.gradient), self.gradient
        self.momentum *= _MOMENTUM
        self.momentum += work
        self.squares *= _MEMORY
        self.squares += xp.square(work, out=work)
        # Subnormal numbers are slow, and the sums of a unit that has died would sink into them.
        self.squares += 1e-20
        self.momentum += 1e-20
        xp.divide(self.momentum, xp.sqrt(self.squares, out=work), out=work)
        for momentum, step in self.matrices:
            step[:] = _orthogonalised(momentum) * max(step.shape[1:]) ** 0.5
        work *= self.speeds
        work *= size * (1 - _MOMENTUM) / (1 - _MEMORY) ** 0.5
        self.weights -= work
        xp.multiply(self.weights, self.decays, out=work)
        work *= size
        self.weights -= work
        xp.subtract(self.weights, self.average, out=work)
        work *= max(1 - _AVERAGING, 4 / (self.n_steps + 3))
        self.average += work

    def _vector(self, values: dict[str, Any]) -> Any:
        parts = (np.broadcast_to(values[n], a.shape).ravel() for n, a in self.start.arrays.items())
        return moved_to(self.reference, np.concatenate(list(parts)))


def _orthogonalised(matrices: Any) -> Any:
    """Bring all singular values near 1, as Muon does (Jordan et al., 2024)."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    own = matrices.mT if is_tall else matrices
    own = own / (namespace(own).linalg.matrix_norm(own, keepdims=True) + 1e-18)
    for _ in range(4):
        gram = own @ contiguous(own.mT)
        own = 3.4445 * own + (2.0315 * (gram @ gram) - 4.775 * gram) @ own
    return own.mT if is_tall else own
