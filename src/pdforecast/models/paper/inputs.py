"""The paper's 27 inputs, shared by its two networks and the vanilla RNN."""

import numpy as np
from numpy.random import Generator

from pdforecast.arrays import Floats, Params, nest, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcomes
from pdforecast.data.scales import KNOWN, PARTS
from pdforecast.data.visits import Visits
from pdforecast.features.examples import encode_horizon, fit_targets
from pdforecast.features.lags import Input
from pdforecast.models.paper.peptides import CHOSEN, chosen_peptides, fit_peptides, peptide_presence
from pdforecast.models.paper.preprocessing import fit_preprocessing, preprocess

LAGS = ("last", "1 visit back", "2 visits back", "3 visits back")
MOST_VISITS = 10_000  # that the preprocessing learns from

NUMERIC_INPUTS = [
    *(Input(f"{KNOWN[part].label}, {lag}", "points") for lag in LAGS for part in PARTS),
    Input("Visit month", "months"),
]


def fit_inputs(train: Cohort, rng: Generator) -> Params:
    rows = np.sort(rng.permutation(len(train.visits))[:MOST_VISITS])
    past = History(train, rows)
    return {
        **nest("preprocessing", fit_preprocessing(numeric_inputs(past), past.patient)),
        **nest("peptides", fit_peptides(train)),
        **fit_targets(train),
    }


def describe_inputs(params: Params, outcomes: Outcomes) -> list[Input]:
    peptides = [*chosen_peptides(unnest("peptides", params)), *(f"No peptide {n + 1}" for n in range(CHOSEN))]
    return [
        *NUMERIC_INPUTS,
        *(Input(f"Medication {name}", "yes = 1") for name in ("On", "Off", "not recorded")),
        Input("Has a sample", "yes = 1"),
        *(Input(name, "present = 1, absent = −1") for name in peptides[:CHOSEN]),
        Input("Horizon", "months"),
    ]


def numeric_inputs(past: History) -> Floats:
    """The latest known scores at the origin and at the three visits before it, then the visit month."""
    return past.running(_lags)


def raw_inputs(params: Params, past: History, months_ahead: Floats) -> Floats:
    """(origins, 27) in their own units. A lag is NaN if the history does not reach so far."""
    on, off = past.state == Medication.ON, past.state == Medication.OFF
    presence = peptide_presence(unnest("peptides", params), past)
    return np.column_stack([numeric_inputs(past), on, off, ~on & ~off, presence, months_ahead])


def encode_inputs(params: Params, raw: Floats) -> Floats:
    """What enters a network. The indicators are left as they are."""
    numeric, indicators, months_ahead = np.split(raw, [len(NUMERIC_INPUTS), -1], axis=1)
    numeric = preprocess(unnest("preprocessing", params), numeric)
    return np.column_stack([numeric, indicators, encode_horizon(params, months_ahead)])


def _lags(visits: Visits) -> Floats:
    known = visits.carry_forward(visits.scores)
    lags = [np.where(visits.rank[:, None] >= back, np.roll(known, back, axis=0), np.nan) for back in range(len(LAGS))]
    return np.column_stack([*lags, visits.elapsed])
