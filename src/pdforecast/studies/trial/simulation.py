"""Sizing the analyses that have no exact formula, by running them on simulated trials.

One trial of the whole population, in which each path stands in both arms, measures an analysis's efficiency almost
without noise. That gives a size. Trials of that size then measure its power, and it is raised if they fall short.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from pdforecast.arrays import Bools, Floats, Ints
from pdforecast.data.splits import random_stream
from pdforecast.engines.cox import Events, event_free
from pdforecast.engines.mmrm.estimation import Contrasts
from pdforecast.progress import raise_if_cancelled
from pdforecast.studies.milestones.definitions import Milestone
from pdforecast.studies.trial.analyses import RepeatedMeasures, log_hazard_ratios
from pdforecast.studies.trial.designs import Design, Plan, design_row
from pdforecast.studies.trial.events import first_events
from pdforecast.studies.trial.placebo import Moments
from pdforecast.studies.trial.population import PATHS, Paths

FEWEST_TRIALS, MOST_TRIALS = 200, 2_000
LARGEST_SIMULATED = 10_000  # patients; beyond, the large-sample figure stands alone
_WORK, _WORK_AT_ONCE = 2_000_000, 100_000  # in patients analysed
_SHORTFALL = 3  # Monte Carlo errors
_RARE = 0.005  # a milestone that fewer reach sizes no trial


class Analysis(Protocol):
    """Of trials whose patients are rows of a population."""

    @property
    def overhead(self) -> float:
        """What a fit costs besides its patients, counted in patients."""

    def effect_size(self) -> float:
        """That for which an ANCOVA of the completers would have the same power."""

    def test(self, arm: Ints, rows: Ints) -> Contrasts:
        """(trials,), from (trials, patients) arms and paths."""

    @property
    def enrolled(self) -> Ints:
        """The paths that could enter."""


def still_counted(plan: Plan, seed: int) -> Bools:
    """(paths, visits). Patients leave at random, and do not come back."""
    return (random_stream(seed, "dropout").permutation(PATHS)[:, None] + 0.5) / PATHS < plan.retention


@dataclass(frozen=True, eq=False)
class ByMmrm:
    paths: Paths
    plan: Plan
    covariates: int
    ancova_effect_size: float
    enrolled = np.arange(PATHS)

    @property
    def overhead(self) -> float:
        return 500 + 2 * len(self.plan.schedule) ** 4

    def effect_size(self) -> float:
        return self.ancova_effect_size * self._large[0].se.item() / self._large[1].se.item()

    def test(self, arm: Ints, rows: Ints) -> Contrasts:
        """The paths give the covariance over visits, and the entrants themselves the size of the effect against it."""
        residual_sd = self._large[0].se.item() * np.sqrt(PATHS * self.plan.retention[-1] / 4)
        benefit = self.ancova_effect_size * residual_sd * self.plan.schedule / self.plan.schedule[-1]
        return _at_the_end(self._measures(arm, rows, self._change[rows] - arm[..., None] * benefit))

    @cached_property
    def _change(self) -> Floats:
        counted = still_counted(self.plan, self.plan.options.seed)
        return np.where(counted, self.paths.scores() - self.paths.baseline[:, None], np.nan)

    @cached_property
    def _large(self) -> tuple[Contrasts, Contrasts]:
        """The ANCOVA and the MMRM of all paths."""
        whole = self._measures(self.enrolled[None] % 2, self.enrolled[None], self._change[None])
        return _at_the_end(whole.at(-1)), _at_the_end(whole)

    def _measures(self, arm: Ints, rows: Ints, change: Floats) -> RepeatedMeasures:
        forecast = self.paths.forecast[rows] if self.covariates > 1 else None
        return RepeatedMeasures(arm, self.paths.baseline[rows], change, forecast)


def _at_the_end(measures: RepeatedMeasures) -> Contrasts:
    return Contrasts(*(each[:, 0, -1] for each in measures.effects()))


@dataclass(frozen=True, eq=False)
class ByCox:
    population: Mapping[str, Paths]
    plan: Plan
    covariates: int
    milestone: Milestone
    benefits: Mapping[str, float]  # by outcome, at the end
    overhead = 100

    @property
    def is_possible(self) -> bool:
        """Whether enough could enter, and enough in each arm then reach the milestone."""
        return len(self.enrolled) > _RARE * PATHS and self.events_found.min() > _RARE

    @property
    def event_share(self) -> float:
        """Of the controls, by the end, had nobody left."""
        controls = self._events.take((0, self._at_risk[0]))
        return 1 - event_free(controls, len(self.plan.schedule))[0][-1]

    @property
    def events_found(self) -> Floats:
        """For each patient randomised to either arm."""
        return self._events.happened[:, self.enrolled].mean(axis=1)

    @cached_property
    def large(self) -> Contrasts:
        return self.test(np.arange(2).repeat(len(self.enrolled))[None], np.tile(self.enrolled, 2)[None])

    def effect_size(self) -> float:
        ratio, (control, treated) = self.plan.options.ratio, self.events_found.clip(min=1e-9)
        variance = self.large.se.item() ** 2 * (1 / control + 1 / (ratio * treated)) / (1 / control + 1 / treated)
        completers = len(self.enrolled) * self.plan.retention[-1]
        return np.nan_to_num(-self.large.estimate.item() / np.sqrt(variance * completers / (1 + 1 / ratio)))

    def test(self, arm: Ints, rows: Ints) -> Contrasts:
        """A patient who was never at risk stays in the risk set of no visit: one before the first."""
        visit = np.where(self._at_risk[arm, rows], self._events.visit[arm, rows] + 1, 0)
        found = log_hazard_ratios(arm, self._covariates[rows], Events(visit, self._events.happened[arm, rows]))
        return Contrasts(*(each[:, 0] for each in found))

    @cached_property
    def enrolled(self) -> Ints:
        """Those who have met the milestone by entry would be screened out."""
        unseen = {name: np.repeat(each[:, None], 2, axis=1) for name, each in self._baseline.items()}
        return np.flatnonzero(first_events(self.milestone, self._baseline, unseen)[1])

    @property
    def _baseline(self) -> dict[str, Floats]:
        return {name: self.population[name].baseline for name in self.milestone.outcomes}

    @cached_property
    def _covariates(self) -> Floats:
        forecasts = [self.population[name].forecast[:, -1] for name in self.milestone.outcomes]
        return np.column_stack([*self._baseline.values(), *forecasts * (self.covariates > 1)])

    @cached_property
    def _by_arm(self) -> list[tuple[Events, Bools]]:
        counted, growth = still_counted(self.plan, self.plan.options.seed), self.plan.schedule / self.plan.schedule[-1]
        return [
            first_events(
                self.milestone,
                self._baseline,
                {
                    name: np.where(counted, self.population[name].scores(arm * growth * self.benefits[name]), np.nan)
                    for name in self.milestone.outcomes
                },
            )
            for arm in range(2)
        ]

    @cached_property
    def _events(self) -> Events:
        """(arms, paths)."""
        return Events(*map(np.array, zip(*(events for events, _ in self._by_arm), strict=True)))

    @cached_property
    def _at_risk(self) -> Bools:
        return np.array([at_risk for _, at_risk in self._by_arm])


class Power(NamedTuple):
    power: float
    se: float
    trials: int


def simulate_power(analysis: Analysis, per_arm: float, plan: Plan, rng: Generator) -> Power | None:
    """The share of trials that find the benefit. One whose fit fails finds none."""
    if (total := per_arm + plan.treated(per_arm)) > LARGEST_SIMULATED:
        return None
    work, arm = total + analysis.overhead, 1 * (np.arange(total) >= per_arm)
    trials = plan.options.trials or int(np.clip(round(_WORK / work, -2), FEWEST_TRIALS, MOST_TRIALS))
    found = 0
    for batch in np.array_split(np.arange(trials), min(trials, int(np.ceil(trials * work / _WORK_AT_ONCE)))):
        raise_if_cancelled()
        rows = rng.choice(analysis.enrolled, (len(batch), len(arm)))
        result = analysis.test(np.broadcast_to(arm, rows.shape), rows)
        found += int(np.sum((result.p < plan.options.alpha) & (result.estimate < 0)))
    share = (found + 0.5) / (trials + 1)
    return Power(found / trials, np.sqrt(share * (1 - share) / trials), trials)


def simulated_row(
    design: Design, analysis: Analysis, moments: Moments, plan: Plan, usual: Floats
) -> dict[str, str | float]:
    """Its interval is that of the ANCOVA with the same covariates, in proportion."""
    options, rng = plan.options, random_stream(plan.options.seed, "trials", design.name)
    efficiency, critical = analysis.effect_size() / plan.effect_size(moments)[0], -ndtri(options.alpha / 2)
    for _ in range(6):
        row = design_row(design, moments, plan, usual, efficiency)
        found = simulate_power(analysis, float(row["per_arm"]), plan, rng)
        if found is None or found.power >= options.power - _SHORTFALL * found.se:
            break
        efficiency *= max(0.7, (critical + ndtri(found.power)) / (critical + ndtri(options.power)))
    if found:
        row |= {"power": found.power, "power_se": found.se, "trials": found.trials}
    if options.per_arm and (found := simulate_power(analysis, options.per_arm, plan, rng)):
        row |= {"given_power": found.power, "given_power_se": found.se}
    return row
