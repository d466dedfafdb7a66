"""The docstrings from which pdoc builds the API reference."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import attrs
import pytest

MODULES = (Path(__file__).parents[2] / "docs/api-modules.txt").read_text().split()
# What hosts call and what plugins implement. Elsewhere a docstring says only what the signature can't.
ENTRY_POINTS = ("fpad_sdk", "fpad_sdk.interfaces", "fpad_sdk.hookspecs")


def public(module):
    if hasattr(module, "__all__"):
        return [getattr(module, name) for name in module.__all__]
    own = [item for name, item in vars(module).items() if not name.startswith("_")]
    return [item for item in own if getattr(item, "__module__", None) == module.__name__]


def gaps(item):
    """What a function, or a class and its methods, leave undocumented."""
    name, text = getattr(item, "__qualname__", ""), inspect.getdoc(item) or ""
    if inspect.isclass(item):
        members = vars(item)
        if not item.__doc__:
            yield f"{name} has no docstring"
        # An attrs class is a value, whose docstring describes its fields in prose.
        if "__init__" in members and not attrs.has(item) and not getattr(item, "_is_protocol", False):
            yield from missing_parameters(name, members["__init__"], f"{text}\n{inspect.getdoc(item.__init__)}")
        for key in members:
            if not key.startswith("_") and not key.startswith("test_"):
                yield from gaps(getattr(item, key))
    elif inspect.isfunction(item) or inspect.ismethod(item):
        yield from missing_parameters(name, item, text) if text else [f"{name} has no docstring"]


def missing_parameters(name, function, text):
    entries = re.findall(r"^ {4}\*{0,2}(\w+):", text.partition("Args:\n")[2], re.MULTILINE)
    if missing := [key for key in inspect.signature(function).parameters if key not in ("self", *entries)]:
        yield f"{name} lacks {', '.join(missing)}"


@pytest.mark.parametrize("module", MODULES)
def test_everything_public_has_a_docstring_and_entry_points_document_every_parameter(module):
    found = [gap for item in public(import_module(module)) for gap in gaps(item)]
    assert [gap for gap in found if module in ENTRY_POINTS or "no docstring" in gap] == []


def test_a_parameter_that_is_only_mentioned_is_a_gap():
    def function(kept, forgotten, **options):
        """Does nothing with `forgotten`.

        Args:
            kept: Documented.
            **options: Documented too.
        """

    assert [gap.partition(" ")[2] for gap in gaps(function)] == ["lacks forgotten"]
