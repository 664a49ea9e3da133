"""The one error that users are meant to see."""


class UserError(ValueError):
    """A mistake that the user can put right. Commands print its message alone and exit with status 2."""


def require(condition: bool, message: str) -> None:
    """Raise a `UserError` with `message` unless `condition` holds."""
    if not condition:
        raise UserError(message)
