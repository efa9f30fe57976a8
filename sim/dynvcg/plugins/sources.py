"""The user's files that a class needs: those that its code imports or names."""

import ast
import hashlib
import importlib.util
import os.path
import socket
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from dynvcg.errors import InputError

MAX_BYTES = 256 * 2**20
PACKAGE = f"{Path(__file__).parents[1]}/"


@dataclass(frozen=True)
class Sources:
    """A class in the user's own files, with their contents."""

    root: Path
    files: Mapping[str, bytes]  # by path below the root
    module: str
    name: str
    host: str = field(default_factory=socket.gethostname)

    def changed(self) -> list[Path]:
        """The files that are missing or different on this machine's disk."""
        paths = {self.root / name: content for name, content in self.files.items()}
        return [p for p, old in paths.items() if not p.is_file() or p.read_bytes() != old]

    def folder(self) -> Path:
        """The root if it still holds the files, or else a temporary copy of them."""
        here = self.host == socket.gethostname()  # here a strategy may change its own data files
        if all(here and path.is_file() and path.suffix != ".py" for path in self.changed()):
            return self.root
        copy = Path(_scratch().name, hashlib.sha256(repr(self.files).encode()).hexdigest())
        for name, content in self.files.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(content)
        return copy

    def module_names(self) -> set[str]:
        """The modules among the files, and the packages that hold them."""
        paths = (name.removesuffix(".py").split("/") for name in self.files if name.endswith(".py"))
        return {".".join(parts[: k + 1]) for parts in paths for k in range(len(parts))}


@cache
def is_users_own(file: str | None) -> bool:
    """Whether a module's file is neither Python's, an installed package's nor dynvcg's."""
    if not file or not file.endswith(".py"):
        return False
    if "site-packages" in file or "dist-packages" in file or "dynvcg_actors" in file:
        return False
    return not file.startswith((sysconfig.get_path("stdlib"), PACKAGE))


def sources_of_file(path: Path, name: str, extra: tuple[str, ...]) -> Sources:
    """The class `name` in a file, which may import the modules beside it."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  (links must not be followed)
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if "." in path.stem or path.stem == "dynvcg":
        raise InputError(f"{path} can't be imported under that name: rename it")
    return Sources(path.parent, _gather(path.parent, path, extra), path.stem, name)


def sources_of_module(
    module: str, name: str, folder: Path, extra: tuple[str, ...]
) -> Sources | None:
    """The class `name` in a module on the path or beside the scenario. None if it is installed."""
    top = module.partition(".")[0]
    if not all(part.isidentifier() for part in module.split(".")) or top == "__main__":
        raise InputError(f"{module!r} is neither a .py file nor a module that can be imported")
    spec = importlib.util.find_spec(top) or PathFinder.find_spec(top, [str(folder.absolute())])
    if spec is None:
        raise InputError(f"there is no module {top!r}, installed or in {folder.absolute()}")
    packages = list(spec.submodule_search_locations or ())
    root = Path(packages[0] if packages else spec.origin or "").parent
    files = list(_module_files(root, module))
    if not files or not is_users_own(str(files[-1])):
        return None
    return Sources(root, _gather(root, files[-1], extra), module, name)


def _gather(root: Path, start: Path, extra: tuple[str, ...]) -> dict[str, bytes]:
    queue = [start, *(path for pattern in extra for path in sorted(root.glob(pattern)))]
    files: dict[str, bytes] = {}
    size = 0
    for path in queue:
        name = Path(os.path.relpath(path, root)).as_posix()  # `path` may be any string
        if name in files or name.startswith("../") or not os.path.isfile(path):  # noqa: PTH113
            continue
        size += path.stat().st_size
        if size > MAX_BYTES:
            raise InputError(f"{start} and the files that it names exceed {MAX_BYTES >> 20} MiB")
        files[name] = path.read_bytes()
        if path.suffix == ".py":
            queue += _named(root, path, ast.parse(files[name], path))
    return files


def _named(root: Path, path: Path, tree: ast.AST) -> Iterator[Path]:
    """The files below the root that one module imports, or names in a string."""
    package = path.relative_to(root).parts[:-1]
    yield from _module_files(root, ".".join(package))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(root, alias.name)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else ()
            for alias in node.names:
                parts = (*above, *filter(None, [node.module]), alias.name)
                yield from _module_files(root, ".".join(parts))
        elif isinstance(node, ast.Constant) and isinstance(text := node.value, str):
            yield path.parent / text


def _module_files(root: Path, module: str) -> Iterator[Path]:
    parts = module.split(".")
    if parts[0] in sys.stdlib_module_names or parts[0] == "dynvcg":
        return
    for part in filter(None, parts):
        root = root / part
        yield from (p for p in (root / "__init__.py", root.with_suffix(".py")) if p.is_file())


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="dynvcg-")
