"""Settings as JSON, so that a saved model describes itself and loading runs no pickle."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar


@dataclass
class Record:
    """A dataclass of numbers, strings, tuples and records.

    Saved files hold the names of the class and its fields: renaming one changes the format.
    """

    kinds: ClassVar[dict[str, type["Record"]]] = {}

    def __init_subclass__(cls) -> None:
        Record.kinds[cls.__name__] = cls


def to_json(value: Any) -> Any:
    match value:
        case Record():
            settings = {field.name: to_json(getattr(value, field.name)) for field in fields(value)}
            return {"kind": type(value).__name__, **settings}
        case tuple() | list():
            return [to_json(item) for item in value]
    return value


def from_json(value: Any) -> Any:
    match value:
        case {"kind": kind, **settings}:
            return Record.kinds[kind](
                **{str(key): from_json(item) for key, item in settings.items()}
            )
        case list():
            return tuple(from_json(item) for item in value)
    return value
