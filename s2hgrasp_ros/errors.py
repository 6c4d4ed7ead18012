"""How an answer says what went wrong."""

from enum import Enum


class Status(str, Enum):
    """The outcome for one cloud. Each member equals its name as a string."""

    OK = "OK"
    NO_TABLE = "NO_TABLE"
    NO_OBJECT = "NO_OBJECT"
    NO_GRASP = "NO_GRASP"
    EMPTY_CLOUD = "EMPTY_CLOUD"
    BAD_CLOUD = "BAD_CLOUD"
    BAD_SCALE = "BAD_SCALE"
    TOO_LARGE = "TOO_LARGE"
    NO_TRANSFORM = "NO_TRANSFORM"
    TIMEOUT = "TIMEOUT"
    ERROR = "ERROR"

    def __str__(self) -> str:
        return self.value


class InputError(ValueError):
    """A file, message or setting that cannot be used. Its text is one line naming the cause."""

    def __init__(self, message: str, status: Status = Status.BAD_CLOUD) -> None:
        super().__init__(message)
        self.status = status
