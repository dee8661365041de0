"""Refuse, before it starts, work that would run the machine out of memory."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil
from sklearn import get_config

from skbayesbp._core.backend import Array

_SMALL = 2**27  # bytes that are not worth a look at the machine
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def working_memory() -> float:
    """Return scikit-learn's budget for temporary arrays, in bytes."""
    return float(get_config()["working_memory"]) * 2**20


def require_memory(n_floats: float, what: str, advice: str, reference: Array = None) -> None:
    """Raise MemoryError unless that many float64s fit, on the device of `reference`."""
    if not has_room(n_floats, reference):
        raise MemoryError(
            f"{what} needs about {8 * n_floats / 2**30:,.1f} GiB of memory, but "
            f"{_available(reference) / 2**30:,.1f} GiB are available. {advice}"
        )


def has_room(n_floats: float, reference: Array = None) -> bool:
    return 8 * n_floats <= _SMALL or 8 * n_floats <= _available(reference)


def _available(reference: Array) -> float:
    """Return the bytes that are free, within any limits on the container and the process."""
    if getattr(reference, "is_cuda", False):
        cuda, device = sys.modules["torch"].cuda, reference.device
        cached = cuda.memory_reserved(device) - cuda.memory_allocated(device)
        return float(cuda.mem_get_info(device)[0] + cached)
    limits = [psutil.virtual_memory().available]  # which is the host's, in a container
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limit, used = int(Path(path).read_text()), psutil.Process().memory_info()
            limits.append(limit - used.rss + used.shared)  # pages of mapped files give way
    if hasattr(process := psutil.Process(), "rlimit"):
        used = process.memory_info()
        for kind, size in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                limits.append(limit - size)
    return float(min(limits))
