"""Hidden units: each gives its value and its first two derivatives."""

from abc import ABC, abstractmethod

from skbayesbp._backend import Array, namespace


class Activation(ABC):
    """An elementwise function of a unit's summed input, the drive."""

    # Whether negating a unit's weights can leave both the function and the prior unchanged.
    has_sign_symmetry = False

    @abstractmethod
    def value_and_slope(self, drive: Array) -> tuple[Array, Array]: ...

    @abstractmethod
    def bend(self, drive: Array, value: Array) -> Array:
        """Return the second derivative."""


class Tanh(Activation):
    has_sign_symmetry = True

    def value_and_slope(self, drive: Array) -> tuple[Array, Array]:
        value = 2 * _logistic(2 * drive) - 1  # twice as fast as NumPy's float64 tanh
        return value, 1 - value * value

    def bend(self, drive: Array, value: Array) -> Array:
        return -2 * value * (1 - value * value)


class Logistic(Activation):
    def value_and_slope(self, drive: Array) -> tuple[Array, Array]:
        value = _logistic(drive)
        return value, value * (1 - value)

    def bend(self, drive: Array, value: Array) -> Array:
        return (1 - 2 * value) * value * (1 - value)


class Relu(Activation):
    def value_and_slope(self, drive: Array) -> tuple[Array, Array]:
        slope = namespace(drive).astype(drive > 0, drive.dtype)
        return drive * slope, slope

    def bend(self, drive: Array, value: Array) -> Array:
        return namespace(drive).zeros_like(drive)


class SmoothRelu(Activation):
    """The hyperbola (a + sqrt(a^2 + 1)) / 2: like softplus, with no exp or log to pay for."""

    def value_and_slope(self, drive: Array) -> tuple[Array, Array]:
        root = drive * drive
        root += 1
        root **= 0.5
        value = drive + root
        value *= 0.5
        return value, value / root

    def bend(self, drive: Array, value: Array) -> Array:
        return 0.5 / (2 * value - drive) ** 3


class Gaussian(Activation):
    has_sign_symmetry = True

    def value_and_slope(self, drive: Array) -> tuple[Array, Array]:
        value = namespace(drive).exp(-drive * drive)
        return value, -2 * drive * value

    def bend(self, drive: Array, value: Array) -> Array:
        return (4 * drive * drive - 2) * value


def _logistic(drive: Array) -> Array:
    xp = namespace(drive)
    return 1 / (1 + xp.exp(xp.minimum(-drive, 700.0)))  # exp overflows at 710


ACTIVATIONS: dict[str, Activation] = {
    "tanh": Tanh(),
    "logistic": Logistic(),
    "relu": Relu(),
    "smooth_relu": SmoothRelu(),
    "gaussian": Gaussian(),
}
