from dataclasses import replace

import pytest

import pdforecast
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.forecasting import training
from pdforecast.forecasting.training import fit


@pytest.fixture(scope="session")
def markup():
    return "</script><b>x"


@pytest.fixture(scope="session")
def cohort(markup):
    """Its first patient, its planted analyte and a covariate have names that look like markup."""
    plain = simulate_cohort(90, seed=4, analytes=8, biomarker=4).cohort
    patients = plain.patients.rename(index={plain.patients.index[0]: markup}, columns={"age": f'{markup} "a.b[\\'})
    analytes = plain.assays.analytes.rename(index={plain.assays.analytes.index[0]: markup})
    return replace(plain, patients=patients, assays=replace(plain.assays, analytes=analytes))


@pytest.fixture(scope="session")
def ridge(cohort):
    return fit(cohort, "ridge")


@pytest.fixture(scope="session")
def ensemble(cohort):
    """With the quickest members that include a KAN."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "ENSEMBLE_MEMBERS", ("ridge", "kan"))
        return fit(cohort, settings={"kan": {"networks": 2}})


@pytest.fixture(scope="session")
def evaluation(cohort):
    return pdforecast.evaluate(cohort, ["ridge"], folds=2)
