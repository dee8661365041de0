"""Hidden units: each gives its value and its first two derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from skbayesbp._core.backend import Array, Integers, moved_to, namespace, take

_LARGEST_EXPONENT = 20.0
_LARGEST_SQUARE = np.array(40.0)


class Activation(ABC):
    """An elementwise function of a unit's summed input, its preactivation."""

    # Whether negating a unit's weights can leave both the function and the prior unchanged.
    has_sign_symmetry = False
    is_rising = True  # everywhere
    # Where the units' weights start, relative to their typical size: at most, in the first layer,
    # and in any later one.
    sharpest_start = inf
    gain_when_stacked = 1.0

    @abstractmethod
    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]: ...

    def value(self, preactivation: Array) -> Array:
        return self.value_and_slope(preactivation)[0]

    @abstractmethod
    def second_derivative(self, preactivation: Array, value: Array) -> Array: ...

    def kinds(self, width: int) -> list[tuple["Activation", Integers]]:
        """Return each kind of unit in a layer, with the positions that have it."""
        return [(self, np.arange(width))]

    def of_units(self, units: Integers) -> "Activation":
        """Return the activation of a layer that keeps only `units`."""
        return self


class Tanh(Activation):
    has_sign_symmetry = True

    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        value = 2 * _logistic(2 * preactivation) - 1  # twice as fast as NumPy's float64 tanh
        return value, 1 - value * value

    def second_derivative(self, preactivation: Array, value: Array) -> Array:
        return -2 * value * (1 - value * value)


class Logistic(Activation):
    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        value = _logistic(preactivation)
        return value, value * (1 - value)

    def second_derivative(self, preactivation: Array, value: Array) -> Array:
        return (1 - 2 * value) * value * (1 - value)


class Relu(Activation):
    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        slope = namespace(preactivation).astype(preactivation > 0, preactivation.dtype)
        return preactivation * slope, slope

    def value(self, preactivation: Array) -> Array:
        return preactivation.clip(min=0.0)

    def second_derivative(self, preactivation: Array, value: Array) -> Array:
        return namespace(preactivation).zeros_like(preactivation)


class SmoothRelu(Activation):
    """The hyperbola (a + sqrt(a^2 + 1)) / 2: like softplus, with no exp or log to pay for."""

    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        value, root = self._value_and_root(preactivation)
        return value, value / root

    def value(self, preactivation: Array) -> Array:
        return self._value_and_root(preactivation)[0]

    def _value_and_root(self, preactivation: Array) -> tuple[Array, Array]:
        root = preactivation * preactivation
        root += 1
        root **= 0.5
        value = preactivation + root
        value *= 0.5
        return value, root

    def second_derivative(self, preactivation: Array, value: Array) -> Array:
        return 0.5 / (2 * value - preactivation) ** 3


class Gaussian(Activation):
    has_sign_symmetry = True
    is_rising = False

    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        slope = -2 * preactivation
        value = self.value(preactivation)
        slope *= value
        return value, slope

    def value(self, preactivation: Array) -> Array:
        xp = namespace(preactivation)
        # Far out, float32 would turn subnormal, and make every product with it slow.
        squares = xp.minimum(
            preactivation * preactivation, moved_to(preactivation, _LARGEST_SQUARE)
        )
        return xp.exp(-squares)

    def second_derivative(self, preactivation: Array, value: Array) -> Array:
        return (4 * preactivation * preactivation - 2) * value


class Identity(Activation):
    has_sign_symmetry = True
    sharpest_start = 1.0

    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        return preactivation, namespace(preactivation).ones_like(preactivation)

    def second_derivative(self, preactivation: Array, value: Array) -> Array:
        return namespace(preactivation).zeros_like(preactivation)


class Exponential(Activation):
    """exp(a), continued as a straight line from far up, so that no trial step overflows."""

    sharpest_start = 1.0
    gain_when_stacked = 0.2

    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        xp = namespace(preactivation)
        capped = xp.clip(preactivation, max=_LARGEST_EXPONENT)
        slope = xp.exp(capped)
        return slope * (1 + (preactivation - capped)), slope

    def second_derivative(self, preactivation: Array, value: Array) -> Array:
        return value * namespace(preactivation).astype(
            preactivation < _LARGEST_EXPONENT, preactivation.dtype
        )


class Sine(Activation):
    has_sign_symmetry = True
    is_rising = False

    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        xp = namespace(preactivation)
        return xp.sin(preactivation), xp.cos(preactivation)

    def second_derivative(self, preactivation: Array, value: Array) -> Array:
        return -value


class Cosine(Sine):
    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        sine, cosine = super().value_and_slope(preactivation)
        return cosine, -sine


@dataclass(frozen=True, eq=False)
class Mixed(Activation):
    """A layer whose units differ in kind."""

    choices: tuple[Activation, ...]
    choice: Integers  # of each unit

    sharpest_start = 1.0
    gain_when_stacked = 0.5

    def value_and_slope(self, preactivation: Array) -> tuple[Array, Array]:
        pairs = (each.value_and_slope(part) for each, part in self._parts(preactivation))
        values, slopes = zip(*pairs, strict=True)
        return self._joined(values), self._joined(slopes)

    def value(self, preactivation: Array) -> Array:
        return self._joined([each.value(part) for each, part in self._parts(preactivation)])

    def second_derivative(self, preactivation: Array, value: Array) -> Array:
        return self._joined(
            [
                each.second_derivative(part, each.value(part))
                for each, part in self._parts(preactivation)
            ]
        )

    def kinds(self, width: int) -> list[tuple[Activation, Integers]]:
        return [(each, np.flatnonzero(self.choice == i)) for i, each in enumerate(self.choices)]

    def of_units(self, units: Integers) -> "Mixed":
        return Mixed(self.choices, self.choice[units])

    def _parts(self, preactivation: Array) -> list[tuple[Activation, Array]]:
        """Return each kind with its own preactivations, a unit to a row."""
        kinds = self.kinds(len(self.choice))
        return [(each, take(preactivation.T, units, axis=0)) for each, units in kinds]

    def _joined(self, parts: Sequence[Array]) -> Array:
        places = self.choice.argsort(kind="stable").argsort()
        return take(namespace(parts[0]).concat(parts), places, axis=0).T


def layer_activation(names: Sequence[str], width: int) -> Activation:
    """Return a layer whose units take `names` in turn."""
    distinct = list(dict.fromkeys(names))
    if len(distinct) == 1:
        return ACTIVATIONS[distinct[0]]
    choice = np.resize([distinct.index(name) for name in names], width)
    return Mixed(tuple(ACTIVATIONS[name] for name in distinct), choice)


def _logistic(preactivation: Array) -> Array:
    xp = namespace(preactivation)
    return 1 / (1 + xp.exp(xp.clip(-preactivation, max=80.0)))  # in float32, exp overflows at 89


ACTIVATIONS: dict[str, Activation] = {
    "tanh": Tanh(),
    "logistic": Logistic(),
    "relu": Relu(),
    "smooth_relu": SmoothRelu(),
    "gaussian": Gaussian(),
    "identity": Identity(),
    "exponential": Exponential(),
    "sine": Sine(),
    "cosine": Cosine(),
}
