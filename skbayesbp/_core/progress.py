"""Tell someone who is waiting that a long fit is getting on."""

import sys
import time
from dataclasses import dataclass, field

_PATIENCE = 15.0  # seconds before the first line, and between lines


@dataclass
class Progress:
    """Silent unless the errors go to a terminal or a notebook."""

    name: str
    started: float = field(default_factory=time.monotonic)
    last_shown: float = 0.0  # in seconds from the start

    def show(self, line: str) -> None:
        elapsed, stream = time.monotonic() - self.started, sys.stderr
        if elapsed < self.last_shown + _PATIENCE or stream is None:
            return
        if stream.isatty() or type(stream).__module__.startswith("ipykernel"):
            self.last_shown = elapsed
            print(f"[{self.name}, {elapsed:.0f} s] {line}", file=stream, flush=True)
