import pytest
from served import Served, Tab

from pdforecast import simulate_cohort


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """Whatever the tests send it, it must say nothing of it, and keep none of it once it is terminated."""
    app = Served(tmp_path_factory.mktemp("app"))
    yield app
    assert app.stop().splitlines()[1:] == []
    assert list(app.folder.iterdir()) == []


@pytest.fixture
def tab(served):
    return Tab(served)


@pytest.fixture(scope="session")
def visits():
    return simulate_cohort(30, analytes=0, visits=4, measures=False).cohort.visit_table()
