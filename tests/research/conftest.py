import pytest

from pdforecast.parallel import one_blas_thread


@pytest.fixture(autouse=True, scope="module")
def _one_blas_thread():
    """As the commands run. On matrices this small, more threads only contend."""
    with one_blas_thread():
        yield
