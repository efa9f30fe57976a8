"""Gather the files that a user's class needs: those that its code imports or names."""

import ast
import importlib.util
import os.path
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from dynvcg.errors import InputError
from dynvcg.plugins.plugin import Installed, Sources, is_users_own

MAX_BYTES = 256 * 2**20


def sources_of_file(path: Path, name: str, extra: tuple[str, ...]) -> Sources:
    """The class `name` in a file, which may import the modules beside it."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  (a link's own folder counts)
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if "." in path.stem or path.stem == "dynvcg":
        raise InputError(f"{path} can't be imported under that name: rename it")
    return Sources(path.parent, _gather(path.parent, path, extra), path.stem, name)


def sources_of_module(
    module: str, name: str, folder: Path, extra: tuple[str, ...]
) -> Installed | Sources:
    """The class `name` in a module that is installed, on the path or beside the scenario."""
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
        return Installed(module, name)
    return Sources(root, _gather(root, files[-1], extra), module, name)


def _gather(root: Path, start: Path, extra: tuple[str, ...]) -> dict[str, bytes]:
    queue = [start, *(path for pattern in extra for path in sorted(root.glob(pattern)))]
    files: dict[str, bytes] = {}
    size = 0
    for path in queue:
        name = Path(os.path.relpath(path, root)).as_posix()  # of any string: it may be no path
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
