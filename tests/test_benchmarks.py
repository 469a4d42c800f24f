"""The benchmarks are too slow to run here, but must keep up with the names that they import."""

from importlib import import_module

import pytest

from benchmarks.__main__ import names


@pytest.mark.parametrize("name", names())
def test_a_benchmark_loads(name):
    assert callable(import_module(f"benchmarks.{name}").main)
