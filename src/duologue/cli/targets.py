"""Finding the application's broker from `module:name` or `path.py:name`."""

import importlib
import sys
import traceback
from operator import attrgetter
from pathlib import Path
from types import ModuleType

from duologue.broker import Broker
from duologue.errors import InvalidArgument, NotFound


def load(target: str) -> Broker:
    place, colon, name = target.rpartition(":")
    if not (colon and all(part.isidentifier() for part in name.split("."))):  # a Windows path has a colon too
        place, name = target, "broker"
    module = _import_file(Path(place)) if place.endswith(".py") else _import_module(place)
    try:
        found = attrgetter(name)(module)
    except AttributeError:
        brokers = [f"{place}:{each}" for each, value in vars(module).items() if _as_broker(value)]
        remedy = (
            f"try {' or '.join(brokers)}" if brokers else 'it needs a line such as broker = duologue.Broker("a.db")'
        )
        raise NotFound(f"{place} has nothing named {name!r}; {remedy}") from None
    except (Exception, SystemExit) as error:  # the name was imported lazily
        raise _failed_import(f"{place}:{name}", error) from error
    if (broker := _as_broker(found)) is None:
        raise InvalidArgument(f"{place}:{name} is a {type(found).__name__}, not a duologue.Broker")
    return broker


def _as_broker(value: object) -> Broker | None:
    """An asyncio broker is run through the blocking one beneath it. Only an application that has one loads `aio`."""
    aio = sys.modules.get("duologue.aio")
    if aio is not None and isinstance(value, aio.Broker):
        value = value.blocking
    return value if isinstance(value, Broker) else None


def _import_module(name: str) -> ModuleType:
    if not all(part.replace("-", "_").isidentifier() for part in name.split(".")):
        raise InvalidArgument(f"{name!r} is not a module or a .py file; give shop:broker, or name a database with --db")
    return _import(name, Path.cwd())


def _import_file(path: Path) -> ModuleType:
    """Under its own name, so that a module that imports it gets the same broker and not a second one."""
    if not path.is_file():
        raise NotFound(f"there is no file {path}")
    path = path.resolve()
    parts, folder = [] if path.stem == "__init__" else [path.stem], path.parent
    while (folder / "__init__.py").exists():
        parts, folder = [folder.name, *parts], folder.parent
    sys.path.insert(0, str(Path.cwd()))
    module = _import(".".join(parts), folder)
    if Path(getattr(module, "__file__", None) or "").resolve() != path:
        raise InvalidArgument(f"Python already has a module named {module.__name__!r}; rename {path}")
    return module


def _import(name: str, folder: Path) -> ModuleType:
    sys.path.insert(0, str(folder))
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            remedy = "name a database with --db" if Path(name).is_file() else "check the name and the current folder"
            raise NotFound(f"there is no module {name!r} in {folder} or on Python's path; {remedy}") from None
        raise _failed_import(name, error) from error


def _failed_import(name: str, error: BaseException) -> InvalidArgument:
    return InvalidArgument(f"cannot import {name}: {type(error).__name__}: {error}{_origin(error)}")


def _origin(error: BaseException) -> str:
    """The last line of the application's that ran. A syntax error names its own."""
    theirs = [
        f" (at {frame.f_code.co_filename}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in {"duologue", *sys.stdlib_module_names}
    ]
    return theirs[-1] if theirs and not isinstance(error, SyntaxError) else ""
