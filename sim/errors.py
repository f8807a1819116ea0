"""The error that a user can mend."""


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""

    def _render_traceback_(self) -> list[str]:
        """Make Jupyter show the message alone: our stack would only bury it."""
        return [f"{type(self).__name__}: {self}"]
