"""The version of the format, which is the first thing in every saved estimator."""

FORMAT_VERSION = 3


class FormatStamp:
    """Refuses a later format before anything that this release may not know is loaded."""

    # Every release looks for the stamp at this address, which the reader of format 1 provides.
    __module__ = "skbayesbp._persistence"

    def __init__(self) -> None:
        self.version = FORMAT_VERSION

    def __setstate__(self, state: dict[str, int]) -> None:
        self.version = state["version"]
        if self.version > FORMAT_VERSION:
            raise ValueError(
                f"This model was saved in format {self.version}, by a later release of skbayesbp. "
                f"This release reads formats up to {FORMAT_VERSION}: upgrade skbayesbp to load it."
            )
