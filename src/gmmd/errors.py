"""The one error that bad input raises."""


class InputError(ValueError):
    """The data or the options cannot be used; the message says why, and what to do."""
