"""What `help()`, an editor and docs/api.md say of the estimators is whole, and true."""

import doctest
import inspect
import re
import typing

import pandas as pd
import pytest

import jaxtree
from tests.estimators.api_tables import NAMES, PAGES, with_current_tables

KINDS = [kind for kinds in PAGES.values() for kind in kinds]
FUNCTIONS = [each for name in jaxtree.__all__ if inspect.isfunction(each := getattr(jaxtree, name))]


def methods_of(kinds):
    return {
        method.__qualname__: method
        for kind in kinds
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if not name.startswith("_") and method.__module__.startswith("jaxtree")
    }


METHODS = methods_of(KINDS)
EXAMPLES = {
    each.__qualname__: each
    for each in (*KINDS, *FUNCTIONS, *METHODS.values())
    if ">>>" in (each.__doc__ or "")
}


def section(kind, title):
    """The names that a section of the docstring explains."""
    body = re.split(
        r"^\w+\n-+\n", kind.__doc__.partition(f"{title}\n{'-' * len(title)}\n")[2], flags=re.M
    )[0]
    return re.findall(r"^(\w+) : .+\n    \S", body, re.M)


@pytest.mark.parametrize("kind", KINDS)
def test_the_docstring_explains_every_parameter_and_fitted_attribute(kind):
    assert section(kind, "Parameters") == list(inspect.signature(kind).parameters)
    settings = (
        {"pruning": "cv", "cv": 2} if kind in NAMES else {"bootstrap": True, "oob_score": True}
    )
    model = kind(**settings).fit(pd.DataFrame({"x": range(8)}), [0, 1] * 4)
    fitted = {name for name in dir(model) if re.fullmatch(r"[a-z]\w*_", name)}
    assert set(section(kind, "Attributes")) == fitted <= kind._attributes.keys()
    assert kind.__qualname__ in EXAMPLES


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_has_the_docstrings_tables(page):
    text = page.read_text("utf-8")
    assert text == with_current_tables(text, PAGES[page]), (
        "Run: python -m tests.estimators.api_tables"
    )


@pytest.mark.parametrize("kind", KINDS)
def test_the_words_in_a_parameters_type_are_those_that_fit_takes(kind):
    def words(hint):
        if typing.get_origin(hint) is typing.Literal:
            return set(typing.get_args(hint))
        return set().union(*map(words, typing.get_args(hint)))

    hints = typing.get_type_hints(kind.__init__)
    for name in kind._parameters.keys() - {"device"}:
        taken = {each.words for each in kind._parameters[name].allowed if each.words[0] == '"'}
        assert {f'"{word}"' for word in words(hints[name])} == taken, name


@pytest.mark.parametrize("name", METHODS)
def test_a_public_method_has_a_docstring_and_a_real_signature(name):
    signature = inspect.signature(METHODS[name])
    assert METHODS[name].__doc__
    assert signature.return_annotation not in (signature.empty, "Any", typing.Any)
    for argument in list(signature.parameters.values())[1:]:
        # `distill` hands these to a tree, whose own signature names them.
        if argument.name == "tree_parameters":
            continue
        assert argument.kind is not argument.VAR_KEYWORD
        assert argument.annotation not in (argument.empty, "Any", typing.Any), argument.name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_manual_names_every_argument_of_every_method(page):
    text = page.read_text("utf-8").partition("## Methods")[2]
    for method in methods_of(PAGES[page]).values():
        assert f"`{method.__name__}(" in text
        arguments = list(inspect.signature(method).parameters)[1:]
        assert [name for name in arguments if name not in text] == [], method.__name__


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_examples_of_a_docstring_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(EXAMPLES[name].__doc__, {}, name, None, None)
    assert doctest.DocTestRunner().run(test).failed == 0
