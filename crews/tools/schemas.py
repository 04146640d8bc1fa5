"""The JSON Schemas of tools' arguments and results."""

from collections.abc import Collection

from core.base.codec import Json

STRING: Json = {"type": "string"}
INTEGER: Json = {"type": "integer"}


def text_up_to(length: int) -> Json:
    return {"type": "string", "minLength": 1, "maxLength": length}


def array_of(item: Json) -> Json:
    return {"type": "array", "items": item}


def strings(*names: str) -> Json:
    return dict.fromkeys(names, STRING)


def object_of(*, optional: Collection[str] = (), **properties: Json) -> Json:
    schema: Json = {"type": "object", "properties": properties}
    required = [name for name in properties if name not in optional]
    return schema | {"required": required} if required else schema


def arguments_of(*, optional: Collection[str] = (), **properties: Json) -> Json:
    """A misspelt argument is refused, so that the model hears of it."""
    return object_of(optional=optional, **properties) | {"additionalProperties": False}
