"""Gather what is wrong with a table, so that one message can say all of it."""

from collections import defaultdict

from skbayesbp._core.user_warnings import Warn

_MOST_LISTED = 50  # problems that share a fix


class UnreadableError(ValueError):
    """A column cannot be read without guessing. The arguments are the problem and its fix."""

    def __str__(self) -> str:
        return " ".join(self.args)


class Findings:
    """Problems by their fix. A refusal stops the work, and a remark does not."""

    def __init__(self) -> None:
        self._refusals: dict[str, list[str]] = defaultdict(list)
        self._remarks: dict[str, list[str]] = defaultdict(list)

    def refuse(self, problem: str, fix: str) -> None:
        self._refusals[fix].append(problem)

    def remark(self, problem: str, fix: str) -> None:
        self._remarks[fix].append(problem)

    def report(self, warn: Warn, category: type[Warning] = UserWarning) -> None:
        """Raise one error that lists everything, or else give one warning."""
        parts = []
        for fix, problems in [*self._refusals.items(), *self._remarks.items()]:
            n_more = len(problems) - _MOST_LISTED
            more = [f"So it is with {n_more:,} more columns."] if n_more > 0 else []
            parts.append(" ".join([*problems[:_MOST_LISTED], *more, fix]).strip())
        message = "\n- ".join(["X has several problems:", *parts] if len(parts) > 1 else parts)
        if self._refusals:
            raise ValueError(message)
        if message:
            warn(category(message))
