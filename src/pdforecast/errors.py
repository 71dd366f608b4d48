"""The exception that users are meant to see."""

from pdforecast.prose import printable


class InputError(ValueError):
    """Something that the user can put right. The message gives the place, the value and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class Contradiction(InputError):
    """A file that can be read, but says two things at once."""
