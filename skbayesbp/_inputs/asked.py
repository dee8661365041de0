"""The rows that one model is asked about, in the forms that it may share with others."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from skbayesbp._core.backend import Floats, Integers
from skbayesbp._core.segments import Segments
from skbayesbp._core.user_warnings import Warn
from skbayesbp._inputs.pipeline import Completed, InputPipeline
from skbayesbp._inputs.shared import SharedTable
from skbayesbp._inputs.tables import Table
from skbayesbp._inputs.tables.cells import Cells, is_finite


@dataclass(frozen=True)
class AskedRows:
    pipeline: InputPipeline
    table: Table
    cells: Cells
    warn: Warn = field(kw_only=True)
    shared: SharedTable = field(kw_only=True)  # by those who read the same cells
    group_codes: Integers | None = field(default=None, kw_only=True)  # of new groups too

    def grouped(self, groups: Any) -> Any:
        if groups is None:
            return self
        if (known := self.pipeline.groups) is None:
            raise ValueError("This model was fitted with no groups. Pass them to fit as well.")
        codes = known.codes(groups, len(self.cells), self.warn)
        pipeline = replace(self.pipeline, group_codes=np.where(codes < known.n_known, codes, -1))
        return replace(self, pipeline=pipeline, group_codes=codes)

    def novelty(self) -> Floats:
        if self.pipeline.region is None:
            raise ValueError(
                "This model was fitted by a release that kept no record of where its training rows "
                "lay. Fit it again."
            )
        return self._of_filled_rows(self.pipeline.region.novelty)

    def _of_filled_rows(self, function: Callable[[Floats], Floats]) -> Floats:
        return np.concatenate([function(each.cells) for each in self._completed(fills=True)])

    def _completer(self, *, fills: bool) -> Hashable:
        """Return all that the completions depend on; None if there are no gaps."""
        model = self.pipeline.model
        if model is None or self.shared.once("complete", lambda: is_finite(self.cells)):
            return None
        return model.fingerprint, None if fills else tuple(self.pipeline.encoding.directions)

    def _completed(self, *, fills: bool) -> Iterable[Completed]:
        key, chunks = (
            self._completer(fills=fills),
            self.pipeline.completed(self.cells, None, fills=fills),
        )
        n_each = self.pipeline.usual_completions if key and not fills else 1
        return self.shared.chunks(("completed", key), chunks, n_each * prod(self.cells.shape))

    def _encoded(self) -> Iterator[tuple[Floats, Completed, slice]]:
        """Yield chunks of inputs, the completions that they encode, and the rows of those."""
        pipeline, start = self.pipeline, 0
        completer = self._completer(fills=pipeline.fills)
        n_completions = len(self.cells) * (pipeline.usual_completions if completer else 1)
        for inputs, part in self.shared.chunks(
            ("encoded", completer, pipeline.encoding.fingerprint),
            pipeline.encoded(self._completed(fills=pipeline.fills)),
            n_completions * pipeline.encoding.n_inputs,
        ):
            rows = slice(start, start := start + len(part.segments.sizes))
            places = part.segments.repeat(np.arange(rows.start, rows.stop))
            yield pipeline.with_groups(inputs, places), part, rows

    def _average(self, function: Callable[[Floats], Floats]) -> Floats:
        """Return the mean of `function` over each row's completions."""
        return np.concatenate([part.segments.mean(function(x)) for x, part, _ in self._encoded()])

    def _evaluate(
        self, function: Callable[[Floats], tuple[Floats, ...]]
    ) -> tuple[list[Floats], Segments]:
        """Return the arrays that `function` gives for the inputs at every completion."""
        results, segments = zip(
            *((function(inputs), part.segments) for inputs, part, _ in self._encoded()), strict=True
        )
        arrays = [np.concatenate(parts) for parts in zip(*results, strict=True)]
        return arrays, Segments.concatenate(segments)
