"""The research questions: which analytes matter, and how large a trial must be."""

from collections.abc import Sequence

from pdforecast.forecasting.training import ENSEMBLE
from pdforecast.readers import CohortSource, as_cohort
from pdforecast.readers.assays.gathering import require_all_assays
from pdforecast.studies.biomarkers.report import BiomarkerReport, TrialReport
from pdforecast.studies.biomarkers.study import study_biomarkers
from pdforecast.studies.eligibility import LEAST_MOTOR, Eligibility
from pdforecast.studies.trial.options import Protocol, parse_endpoint
from pdforecast.studies.trial.study import design_trial


def biomarkers(
    data: CohortSource,
    *,
    fdr: float = 0.05,
    permutations: int = 199,
    entry: str | Sequence[str] = (),
    min_motor: float = LEAST_MOTOR,
    model: str = ENSEMBLE,
    seed: int = 0,
) -> BiomarkerReport:
    """Test every analyte against severity and progression, and judge whether assays improve `model`.

    Patients take part if their first visit meets the `entry` criteria, such as "age<=75", and their first
    part III is at least `min_motor`. The result has `verdict`, `tests`, `discoveries`, `gain` and `save`.
    """
    eligibility = Eligibility.parse(entry, min_motor)
    cohort = as_cohort(data)
    require_all_assays(cohort)
    study = study_biomarkers(cohort, eligibility, model=model, fdr=fdr, permutations=permutations, seed=seed)
    return BiomarkerReport.of(study)


def trial(
    data: CohortSource,
    *,
    endpoint: str = "updrs_3",
    state: str | None = None,
    months: float = 24,
    slowing: float = 0.3,
    power: float = 0.8,
    alpha: float = 0.05,
    dropout: float = 0.15,
    enrich: float = 0.5,
    entry: str | Sequence[str] = (),
    min_motor: float = LEAST_MOTOR,
    model: str = ENSEMBLE,
    seed: int = 0,
) -> TrialReport:
    """The patients needed per arm to detect `slowing` of the endpoint's mean change over `months`.

    `endpoint` is a part, a sum such as "updrs_2+updrs_3", or "total". `state` is that of part III: "off",
    "on", "not-on" or "any". `enrich` is the share of eligible patients that the enriched design takes.
    `entry` and `min_motor` are as in `biomarkers`. The result has `verdict`, `sizes` and `save`.
    """
    protocol = Protocol(
        parse_endpoint(endpoint), state and state.lower(), months, slowing, power, alpha, dropout, enrich
    )
    eligibility = Eligibility.parse(entry, min_motor)
    return TrialReport.of(design_trial(as_cohort(data), protocol, eligibility, model=model, seed=seed))
