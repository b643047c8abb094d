"""Refusals whose messages are written for the person who asked."""

from typing import Any


class ShopError(Exception):
    pass


class NotFound(ShopError):
    pass


class InvalidRequest(ShopError):
    """The message starts with the field at fault."""


class Denied(ShopError):
    def __init__(self, code: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.details = details


class NotAllowed(ShopError):
    """This person may not do that to this refund."""


class Conflict(ShopError):
    """The refund or its order is not in a state that allows the act."""


class GatewayNotConfigured(Conflict):
    pass
