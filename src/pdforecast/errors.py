"""The one exception that users are meant to see."""


class InputError(ValueError):
    """Something that the user can put right. The message gives the place, the value and the remedy."""
