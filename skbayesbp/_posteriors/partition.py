"""Cut the space of inputs into regions that hold few enough rows for an exact kernel."""

from dataclasses import dataclass

import numpy as np

from skbayesbp._core.backend import Floats, Integers

_SAMPLED_ROWS = 256  # that show a region's longest axis
_TILT = 1e-3


@dataclass(frozen=True)
class Partition:
    """A full binary tree of planes, in heap order."""

    normals: Floats  # (n_regions - 1, d)
    offsets: Floats

    @classmethod
    def of(cls, rows: Floats, scales: Floats, most_rows: int) -> "Partition":
        """Halve the `rows` along their longest axis, once scaled, until few are left."""
        depth = int(np.ceil(np.log2(max(len(rows) / most_rows, 1))))
        parts, normals, offsets = [np.arange(len(rows))], [], []
        # A slight tilt keeps rows that differ from falling on one plane.
        tilt = _TILT * np.random.default_rng(0).standard_normal(len(scales))
        for node in range(2**depth - 1):
            own = parts[node]
            sample = rows[own[:_SAMPLED_ROWS]] * scales
            axis = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False).Vh[0]
            normals.append((axis + tilt) * scales)
            heights = np.vecdot(rows[own], normals[-1])
            offsets.append(np.sort(heights)[len(own) // 2 - 1 :][:2].mean())
            parts += [own[heights <= offsets[-1]], own[heights > offsets[-1]]]
        return cls(np.reshape(normals, (-1, len(scales))), np.array(offsets))

    def __len__(self) -> int:
        return len(self.offsets) + 1

    def regions_of(self, rows: Floats) -> Integers:
        nodes = np.zeros(len(rows), dtype=np.intp)
        for _ in range(len(self).bit_length() - 1):
            nodes = 2 * nodes + 1 + (np.vecdot(rows, self.normals[nodes]) > self.offsets[nodes])
        return nodes - len(self.offsets)
