"""What a function computes, as a digest that is the same in every process."""

import functools
import hashlib
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

# Installed code is known by its functions alone, and not by their globals, which hold caches and the like.
_LIBRARIES = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages(), "<frozen ")


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_installed(module: ModuleType | None) -> bool:
    if module is None or module.__name__.partition(".")[0] == __package__:
        return True
    path: str | None = getattr(module, "__file__", None)
    return path.startswith(_LIBRARIES) if path else module.__name__ in sys.builtin_module_names


def _members_named(names: list[str], values: list[Any]) -> Iterator[tuple[str, Any]]:
    """What code with these names can reach through the user's own modules among the values."""
    seen: set[int] = set()
    while values:
        value = values.pop()
        if isinstance(value, ModuleType) and not _is_installed(value) and id(value) not in seen:
            seen.add(id(value))
            members = [(name, vars(value)[name]) for name in names if name in vars(value)]
            values += [member for _, member in members]
            yield from members


def _parts_of_class(kind: type) -> list[Any]:
    if _is_installed(sys.modules.get(kind.__module__)):
        return [kind.__module__, kind.__qualname__]
    own = vars(kind).items()
    return [kind.__bases__, {k: v for k, v in own if isinstance(v, FunctionType) or not k.startswith("__")}]


def _parts_of_function(function: FunctionType) -> list[Any]:
    code, scope = function.__code__, function.__globals__
    names = [] if code.co_filename.startswith(_LIBRARIES) else sorted(set(_names_in(code)))
    used = {name: scope[name] for name in names if name in scope}
    # A variable that has no value yet has an empty cell.
    captured = [cell.cell_contents for cell in function.__closure__ or () if cell != CellType()]
    members = list(_members_named(names, [*used.values(), *captured]))
    return [code, function.__defaults__, function.__kwdefaults__, captured, used, members]


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, ModuleType):
        return [value.__name__]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, FunctionType):
        return _parts_of_function(value)
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, type):
        return _parts_of_class(value)
    if isinstance(type(value).__call__, FunctionType):
        return [type(value), type(value).__call__, getattr(value, "__dict__", None)]
    try:
        return [type(value), hashlib.sha256(pickle.dumps(value)).digest()]
    except Exception:
        return []  # Locks, connections and open files decide no result.


def _digest(value: Any, known: dict[int, tuple[Any, bytes]]) -> bytes:
    """`known` has the digests so far by id, each with its value, so that no other value gets that id."""
    if isinstance(value, str | bytes | int | float | None):
        return repr(value).encode()
    if id(value) not in known:
        known[id(value)] = value, b"a cycle"
        parts = [_digest(part, known) for part in _parts_of(value)]
        if isinstance(value, set | frozenset):
            parts.sort()
        known[id(value)] = value, hashlib.sha256(repr((type(value).__name__, parts)).encode()).digest()
    return known[id(value)][1]


def fingerprint(function: object) -> str:
    """It covers its code and defaults, what it has captured, and the globals and functions that it names."""
    return _digest(function, {}).hex()
