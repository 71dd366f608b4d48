"""Joint paths of the patients whom a trial would enrol, with and without treatment.

They are drawn as a forecaster's are, from a calibrated distribution at each visit and a copula that joins them. Both
are fitted here to the entrants, around their own course, so that the paths follow the trial's estimand. How soon a
threshold is crossed depends on more than such a model captures, so each path also keeps close to the visits that its
entrant really had.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from pdforecast.arrays import Floats, Ints, Params, unnest
from pdforecast.data.cohort import Cohort
from pdforecast.data.history import History
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.splits import random_stream
from pdforecast.data.targets import Pairs
from pdforecast.data.visits import Visits
from pdforecast.forecasting.calibration import calibrated, channel, context_of, fit_calibration
from pdforecast.forecasting.copula import couples_of, draw_shares, fit_copula, over_time
from pdforecast.forecasting.course import STATES
from pdforecast.forecasting.distribution import ScoreDistribution
from pdforecast.studies.trial.course import inverse_where_seen
from pdforecast.studies.trial.entrants import Entrants
from pdforecast.studies.trial.placebo import Placebo
from pdforecast.studies.trial.schedule import FollowUp

PATHS = 60_000
_MOST_ENTRANTS = 6_000
_MODEL_WORTH = 100  # entrants: with this many, their own visits and the model count equally
_RAREST = 1e-6
_KNOTS = np.array([0, 0.01, 0.03, *np.linspace(0.1, 0.9, 9), 0.97, 0.99, 1])


class Paths(NamedTuple):
    """One outcome of the population."""

    outcome: Outcome  # graded
    baseline: Floats  # (paths,)
    forecast: Floats  # (paths, visits)
    steps: Floats  # (paths, visits) on placebo
    luck: Floats  # (paths, visits), uniform

    def scores(self, benefit: Floats | float = 0.0) -> Floats:
        """(paths, visits), better on average by the benefit. A part of a step is that chance of a whole one.

        A score that is already the best cannot gain, so the others gain its share.
        """
        steps = np.divide(benefit, abs(self.outcome.stride)) / (self.steps > 0).mean(axis=0).clip(min=_RAREST)
        return self.outcome.from_steps(self.steps - (steps if self.outcome.continuous else np.floor(steps + self.luck)))


def draw_population(placebos: Mapping[str, Placebo], schedule: Floats, seed: int) -> dict[str, Paths]:
    rng, count = random_stream(seed, "population"), len(next(iter(placebos.values())).entrants)
    model = _PathModel(placebos, np.sort(rng.permutation(count)[:_MOST_ENTRANTS]))
    copula, entrant = model.fit_copula(rng), rng.permutation(PATHS) % len(model.chosen)
    filling, fresh = (draw_shares(copula, schedule.tolist(), PATHS, rng) for _ in range(2))
    cells, population = entrant[:, None] * len(schedule) + np.arange(len(schedule)), {}
    for (name, ahead), variances in zip(model.at(schedule).items(), copula["variances"], strict=True):
        correlation = np.maximum(over_time(variances, schedule[:, None] / 12, schedule / 12), np.eye(len(schedule)))
        own = _through_visits(ndtri(filling[name]), model.seen_at(name, schedule), entrant, correlation, rng)
        kept = (followed := placebos[name].entrants.followed) / (followed + _MODEL_WORTH)
        shares = ndtr(np.sqrt(kept) * own + np.sqrt(1 - kept) * ndtri(fresh[name]))
        fields = {field: getattr(ahead, field)[cells] for field in ("location", "scale", "zero")}
        baseline, forecast = (
            each[model.chosen[entrant]] for each in (placebos[name].baseline, placebos[name].forecast)
        )
        steps = replace(ahead, **fields).quantile(np.interp(shares, model.shares_found[name], _KNOTS))
        population[name] = Paths(model.graded[name], baseline, forecast, steps, rng.random(cells.shape))
    return population


def _through_visits(normal: Floats, bins: Floats, entrant: Ints, correlation: Floats, rng: Generator) -> Floats:
    """Normal scores (paths, visits), bent to pass through each entrant's `bins`, which are NaN at gaps."""
    below, up_to = bins[:, entrant]
    observed = ndtri((below + rng.random(normal.shape) * (up_to - below)).clip(_RAREST, 1 - _RAREST))
    gain = correlation @ inverse_where_seen(correlation, np.isfinite(bins[0]))
    return normal + np.matvec(gain[entrant], np.nan_to_num(observed - normal))


@dataclass(frozen=True, eq=False)
class _PathModel:
    """Each outcome is a score of its own here, in steps, that stands only at the visits which count."""

    placebos: Mapping[str, Placebo]
    chosen: Ints  # of the entrants

    @cached_property
    def graded(self) -> Outcomes:
        own = (each.entrants.endpoint.outcome for each in self.placebos.values())
        plain = tuple(replace(each, parts=(), medicated=False) for each in own)
        return Outcomes(plain, plain).graded(self._scores)

    def fit_copula(self, rng: Generator) -> Params:
        return fit_copula(self._bins, self._later.months, couples_of(self._later.entrant, rng))

    def at(self, schedule: Floats) -> dict[str, ScoreDistribution]:
        """A row for each entrant and scheduled visit."""
        return self._distributions(
            np.arange(len(self.chosen)).repeat(len(schedule)), np.tile(schedule, len(self.chosen))
        )

    def seen_at(self, name: str, schedule: Floats) -> Floats:
        """(2, entrants, visits): where in its distribution each real score fell."""
        known = np.isfinite(self._bins[name][0])
        return np.array([self._later._replace(score=edge).take(known).at(schedule) for edge in self._bins[name]])

    @property
    def _entrants(self) -> Entrants:
        return next(iter(self.placebos.values())).entrants

    @property
    def _scores(self) -> Floats:
        return np.column_stack([each.entrants.scores for each in self.placebos.values()])

    @cached_property
    def _cohort(self) -> Cohort:
        patients, visits = self._entrants.cohort.patients, self._entrants.cohort.visits
        own = Visits(visits.patient, visits.month, self._scores, visits.state, outcomes=self.graded)
        return Cohort(patients, own).in_steps(self.graded)

    @cached_property
    def _past(self) -> History:
        return History(self._cohort, self._entrants.origins[self.chosen])

    @cached_property
    def _later(self) -> FollowUp:
        visits = self._cohort.visits
        later = FollowUp.after(visits, self._past.origins, np.where(visits.scored, 0, np.nan))
        return later.between(0, self._entrants.follow_up.months.max())

    @cached_property
    def _calibration(self) -> Params:
        later = self._later
        pairs = Pairs(self._past.take(later.entrant), later.months, self._cohort.visits.take(later.row))
        points = self._points(later.entrant, later.months)
        return fit_calibration(pairs, np.array([points] * len(STATES)), np.zeros(points.shape))

    @cached_property
    def shares_found(self) -> dict[str, Floats]:
        """The share of real scores below each of the `_KNOTS` of their distributions, which corrects their shape."""
        found = {}
        for name, bins in self._stated_bins.items():
            below, up_to = bins[:, np.isfinite(bins[0])]
            counts = ((_KNOTS[:, None] - below) / (up_to - below).clip(min=_RAREST)).clip(0, 1).sum(axis=1)
            found[name] = (counts + _MODEL_WORTH * _KNOTS) / (len(below) + _MODEL_WORTH)
        return found

    @cached_property
    def _bins(self) -> dict[str, Floats]:
        return {name: np.interp(bins, _KNOTS, self.shares_found[name]) for name, bins in self._stated_bins.items()}

    @cached_property
    def _stated_bins(self) -> dict[str, Floats]:
        seen = self._distributions(self._later.entrant, self._later.months)
        return {name: each.bins(self._cohort.visits.column(name)[self._later.row]) for name, each in seen.items()}

    def _points(self, entrant: Ints, months: Floats) -> Floats:
        rows = self.chosen[entrant]
        means = (each.baseline[rows] + each.course.expected(rows, months) for each in self.placebos.values())
        steps = [outcome.to_steps(mean) for outcome, mean in zip(self.graded, means, strict=True)]
        return np.column_stack(steps).clip(0, self.graded.steps)

    def _distributions(self, entrant: Ints, months: Floats) -> dict[str, ScoreDistribution]:
        context, points = (
            context_of(self._calibration, self._past.take(entrant), months, None),
            self._points(entrant, months),
        )
        return {
            each.name: calibrated(unnest(channel(each, None), self._calibration), context, points, each).with_mean(mean)
            for each, mean in zip(self._past.outcomes, points.T, strict=True)
        }
