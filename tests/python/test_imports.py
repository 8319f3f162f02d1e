"""The package's import graph has no cycle, counting imports inside functions and under TYPE_CHECKING."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name

import pytest

from support import REPO

PACKAGE = REPO / "python" / "stipule"


def imported_names(tree, package):
    """Yields the absolute name of everything that a module of `package` imports, anywhere in its text."""
    for node in ast.walk(tree):
        match node:
            case ast.Import(names=aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(module=module, names=aliases, level=level):
                source = resolve_name("." * level + (module or ""), package)
                yield from (f"{source}.{alias.name}" for alias in aliases)
            case ast.Call(
                func=ast.Name(id="import_module") | ast.Attribute(attr="import_module"),
                args=[ast.Constant(value=str(name)), *_],
            ):
                yield resolve_name(name, package)


def prefixes(name):
    parts = name.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts) + 1)]


def import_graph(folder):
    """Maps each module under `folder` to the modules there that it depends on.

    Importing `a.b.c` also runs the package `a.b`, which counts unless the importer is inside that package.
    """
    paths = {
        ".".join(path.relative_to(folder.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for pattern in ("*.py", "*.pyi")
        for path in folder.rglob(pattern)
    }
    graph = {module: set() for module in paths}
    for module, path in paths.items():
        package = module if path.stem == "__init__" else module.rpartition(".")[0]
        for name in imported_names(ast.parse(path.read_text()), package):
            if modules := [prefix for prefix in prefixes(name) if prefix in paths]:
                graph[module] |= {modules[-1], *(set(modules) - set(prefixes(package)))}
    return graph


def find_cycle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def test_the_package_has_no_import_cycle():
    graph = import_graph(PACKAGE)
    assert "stipule.operations" in graph["stipule.dataset.package"], "the graph lacks a lazy import"
    cycle = find_cycle(graph)
    assert not cycle, " imports ".join(cycle)


def test_no_module_imports_from_the_root():
    """The root imports subpackages by computed name, which the graph cannot show, so it must be the top layer."""
    assert [module for module, imports in import_graph(PACKAGE).items() if "stipule" in imports] == []


@pytest.mark.parametrize(
    "back_edge",
    [
        "import p.high",
        "from p import high",
        "from p.high import name",
        "from .high import name",
        "from p.high.inner import name",
        "def lazy():\n    import p.high",
        "if TYPE_CHECKING:\n    from p.high import name",
        "importlib.import_module('p.high')",
    ],
)
def test_control_a_cycle_is_found_however_it_is_written(tmp_path, back_edge):
    folder = tmp_path / "p"
    (folder / "high").mkdir(parents=True)
    for name, text in {"__init__": "", "low": "", "high/__init__": "import p.low", "high/inner": ""}.items():
        (folder / f"{name}.py").write_text(text)
    assert find_cycle(import_graph(folder)) == []
    (folder / "low.py").write_text(back_edge)
    assert set(find_cycle(import_graph(folder))) == {"p.low", "p.high"}
