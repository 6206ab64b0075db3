import pytest

from jaxtree._kernels.native import core


@pytest.fixture(params=["widest", "portable"])
def instructions(request):
    """Run with the processor's widest vector instructions, and with those that all have."""
    core().allow_avx2(request.param == "widest")
    assert request.param == "widest" or core().instruction_set() == "portable"
    yield
    core().allow_avx2(True)
