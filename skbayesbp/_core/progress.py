"""Tell someone who is waiting how a fit is getting on."""

import sys
import time
from dataclasses import dataclass, field

_PATIENCE = 15.0  # seconds before the first line, and between lines


@dataclass
class Progress:
    """Prints every line if `verbose`, and otherwise a few to a terminal or a notebook."""

    name: str | None = None  # None for a pool's member, which the pool speaks for
    verbose: bool = False
    started: float = field(default_factory=time.monotonic)
    last_shown: float = 0.0  # in seconds from the start

    def show(self, line: str) -> None:
        elapsed, stream = time.monotonic() - self.started, sys.stderr
        if self.verbose:
            print(line, flush=True)
        elif self.name and elapsed >= self.last_shown + _PATIENCE:
            self.last_shown = elapsed
            if getattr(stream, "isatty", bool)() or "ipykernel" in type(stream).__module__:
                print(f"[{self.name}, {elapsed:.0f} s] {line}", file=stream, flush=True)
