"""The examples in the library's docstrings run, and print what they say."""

import doctest
from importlib import import_module

import pytest

MODULES = (
    "__init__ data.cohort data.load features.communities features.tangent models.h2msda "
    "models.hkgf nn.encoders nn.geometry nn.layers nn.losses"
)


@pytest.mark.parametrize("name", MODULES.split())
def test_the_examples_hold(name):
    failed, tried = doctest.testmod(import_module(f"hyperviz.{name}".removesuffix(".__init__")))
    assert tried
    assert not failed
