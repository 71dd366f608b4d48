"""Cohorts for tests."""

from dataclasses import replace

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from pdforecast import Cohort
from pdforecast.data.simulation.course import MAXIMA
from pdforecast.data.visits import Visits


def cohort_of(patient, month, scores, state=None):
    patient = np.asarray(patient)
    state = np.zeros(len(patient), np.int8) if state is None else np.asarray(state, np.int8)
    scores = np.array(np.broadcast_to(np.asarray(scores, float).reshape(len(patient), -1), (len(patient), 4)))
    visits = Visits(patient, np.asarray(month, float), scores, state)
    ids = pd.Index([f"P{number:05d}" for number in range(patient.max() + 1)], name="patient_id")
    return Cohort(pd.DataFrame(index=ids), visits)


def with_scores(cohort, scores):
    return replace(cohort, visits=replace(cohort.visits, scores=np.array(scores, float)))


def with_part(cohort, part, value):
    scores = cohort.visits.scores.copy()
    scores[:, part] = value
    return with_scores(cohort, scores)


@st.composite
def ragged_cohorts(draw):
    """A few patients with irregular visits and any share of scores missing."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    counts = draw(st.lists(st.integers(1, 7), min_size=1, max_size=5))
    month = np.concatenate([rng.integers(1, 25, count).cumsum() / 2 - 2 for count in counts])
    scores = rng.integers(0, np.add(MAXIMA, 1), (len(month), 4)).astype(float)
    scores[rng.random(scores.shape) < draw(st.sampled_from([0, 0.3, 0.8]))] = np.nan
    return cohort_of(np.repeat(np.arange(len(counts)), counts), month, scores, rng.integers(0, 4, len(month)))
