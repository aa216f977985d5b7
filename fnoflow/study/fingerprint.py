"""A step's code hash, which changes when its behaviour may have, and only then."""

import ast
import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from fnoflow.bundle import PACKAGE

_C_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)


@cache
def fingerprint(step: str, package: Path = PACKAGE) -> str:
    """Hash `steps/<step>.py`, and every fnoflow module that it imports."""
    return hash_of(sources([package / "steps" / f"{step}.py"], package), package)


@cache
def snapshot() -> str:
    """A quick hash of all the package's text. While it stands, so does every slower hash."""
    digest = hashlib.sha256()
    for path in sorted(PACKAGE.rglob("[!.]*.*")):
        if path.suffix != ".so" and path.parent.name != "__pycache__" and path.is_file():
            digest.update(path.relative_to(PACKAGE).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:12]


def hash_of(
    paths: list[Path], package: Path, prune: Callable[[ast.AST], ast.AST] | None = None
) -> str:
    """Comments, docstrings and layout do not count, nor does Python's version."""
    digest = hashlib.sha256()
    for path in paths:
        if path.suffix == ".c":
            content = " ".join(_C_COMMENT.sub(" ", path.read_text(encoding="utf-8")).split())
        elif path.suffix != ".py":
            content = path.read_text(encoding="utf-8")
        elif prune:
            content = _spell(prune(ast.parse(path.read_bytes())))
        else:
            content = _read(path, package)[0]
        digest.update(repr((path.relative_to(package).as_posix(), content)).encode())
    return digest.hexdigest()[:12]


def sources(roots: list[Path], package: Path, skip: tuple[str, ...] = ()) -> list[Path]:
    """The files that `roots` depend on, less the package's top-level modules named in `skip`.

    The top-level `__init__` is lazy, and is left out.
    """
    found: set[Path] = set()
    waiting = list(roots)
    while waiting:
        path = waiting.pop()
        top = path.relative_to(package).parts[0].removesuffix(".py")
        if path not in found and top not in ("__init__", *skip):
            found.add(path)
            waiting += _read(path, package)[1] if path.suffix == ".py" else []
    return sorted(found)


@cache
def _read(path: Path, package: Path) -> tuple[str, list[Path]]:
    tree = ast.parse(path.read_bytes(), filename=path)
    return _spell(tree), list(_needs(tree, path, package))


def _spell(node: object) -> str:
    """Like `ast.dump`, less the empty fields, which each version of Python adds to."""
    if isinstance(node, list):
        return "[" + ",".join(_spell(item) for item in node if not _is_docstring(item)) + "]"
    if isinstance(node, ast.JoinedStr):  # some versions pad an f-string with empty text
        return "f" + _spell([part for part in node.values if getattr(part, "value", None) != ""])
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.AST):
        fields = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, [])]
        return f"{type(node).__name__}({','.join(f'{n}={_spell(v)}' for n, v in fields)})"
    return ascii(node)


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _needs(tree: ast.AST, path: Path, package: Path) -> Iterator[Path]:
    """Imported modules, at any depth of nesting, and what a module loads by other means.

    One that imports `pkgutil` finds modules at run time, so it needs all those around it. One
    that names a data file or folder beside it, such as a template, needs that.
    """
    beside = {entry.name: entry for entry in path.parent.iterdir() if entry.suffix != ".py"}
    for node in ast.walk(tree):
        modules = []
        if isinstance(node, ast.Import):
            modules = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parent = (
                path.parents[node.level - 1].relative_to(package.parent) if node.level else None
            )
            base = [*(parent.parts if parent else ()), *filter(None, [node.module])]
            modules = [".".join([*base, alias.name]) for alias in node.names]
        elif isinstance(node, ast.Constant) and node.value in beside:
            entry = beside[str(node.value)]
            if entry.is_file():
                yield entry
            elif entry.name == "templates":
                yield from (file for file in entry.glob("[!.]*") if file.is_file())
        for module in modules:
            top, *parts = module.split(".")
            if top == "pkgutil":
                yield from path.parent.rglob("*.py")
            for depth in range(1, len(parts) + 1) if top == "fnoflow" else ():
                stem = package.joinpath(*parts[:depth])
                yield from filter(Path.is_file, [stem.with_suffix(".py"), stem / "__init__.py"])
