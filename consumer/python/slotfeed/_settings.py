"""Keyword arguments, written as an INI file's values."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, TypeAlias

Setting: TypeAlias = str | int | float | os.PathLike[str] | Iterable[Any] | None


_FILE_KEYS = ("files", "edges", "nodes", "features", "labels", "seeds", "seed_edges", "held_out")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _name(name: object) -> str:
    """Quotes only where it must, so that C1..C26 stays a range."""
    return _quoted(str(name)) if re.search(r"""[\s,]|^["'@]""", str(name)) else str(name)


def _slot(declaration: str) -> str:
    name, colon, slot_type = declaration.rpartition(":")
    return _name(name) + colon + slot_type


def _share(number: float) -> str:
    """str() could give 1e-05."""
    return f"{number:.9f}"


def _chain(steps: str | Iterable[str]) -> str:
    return steps if isinstance(steps, str) else ":".join(steps)


def _transforms(items: Iterable[Any]) -> str:
    if isinstance(items, Mapping):
        return " ".join(f"{_name(name)}:{_chain(steps)}" for name, steps in items.items())
    return " ".join(items)


def _text(key: str, text: str) -> str:
    """A string is INI syntax, unless as a whole it names files."""
    is_path = key in _FILE_KEYS and (os.path.lexists(text) or any(glob.iglob(text)))  # noqa: PTH207
    return _quoted(text) if is_path else text


def _path(key: str, path: object) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise TypeError(
            f"{key} names files, not {path!r}; save values to a file, and give its path"
        )
    return os.fsdecode(path)


def _paths(key: str, items: Iterable[Any]) -> Iterator[str]:
    """A mapping gives each type of a graph its file, or several."""
    if not isinstance(items, Mapping):
        yield from (_path(key, path) for path in items)
        return
    for name, own in items.items():
        for path in [own] if isinstance(own, str | bytes | os.PathLike) else own:
            yield f"{name}:{_path(key, path)}"


def _list(key: str, items: Iterable[Any]) -> str:
    if isinstance(items, Set):
        raise TypeError(f"{key} cannot be a set, whose order differs from process to process")
    if key in _FILE_KEYS:
        return " ".join(map(_quoted, _paths(key, items)))
    if key == "split":
        return ":".join(map(_share, items))
    if key == "transforms":
        return _transforms(items)
    if key == "fanouts" and isinstance(items, Mapping):
        return " ".join(f"{name}:{' '.join(map(str, hops))}" for name, hops in items.items())
    if key in ("slots", "pair_labels") and isinstance(items, Mapping):
        return " ".join(f"{_name(name)}:{slot_type}" for name, slot_type in items.items())
    names = " ".join(map(_slot if key == "slots" else _name, items))
    return "none" if key == "label" and not names else names


def _value(key: str, value: Setting) -> str:
    if isinstance(value, str):
        return _text(key, value)
    if isinstance(value, os.PathLike | bytes):
        return _list(key, [value]) if key in _FILE_KEYS else os.fsdecode(value)
    if isinstance(value, float) and key.endswith("_rate"):
        return _share(value)
    return _list(key, value) if isinstance(value, Iterable) else str(value)


def encode_settings(settings: Mapping[str, Setting]) -> tuple[bytes, ...]:
    """None leaves a key as configured."""
    return tuple(
        os.fsencode(f"{key}={_value(key, value)}")
        for key, value in settings.items()
        if value is not None
    )
