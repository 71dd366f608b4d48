"""Each design's row, by formula or by simulation."""

from functools import partial

import numpy as np

from pdforecast.errors import InputError
from pdforecast.studies.trial import designs
from pdforecast.studies.trial.designs import Design, Plan, design_row
from pdforecast.studies.trial.population import draw_population
from pdforecast.studies.trial.recruitment import Recruitment
from pdforecast.studies.trial.simulation import ByCox, ByMmrm, simulated_row

EVENT_COLUMNS = ["hazard_ratio", "event_share", "events"]


class Sizing:
    """The designs of one plan, on one population."""

    def __init__(self, recruitment: Recruitment, plan: Plan) -> None:
        self.recruitment, self.placebo = recruitment, recruitment.by_outcome[recruitment.outcome]
        self.population = draw_population(recruitment.by_outcome, plan.schedule, plan.options.seed)
        self.worsening = {
            name: each.entrants.endpoint.outcome.sign * each.varied(resamples=0).moments(0).progression[0]
            for name, each in recruitment.by_outcome.items()
        }
        self._follow(plan)

    def simulated_designs(self) -> list[Design]:
        possible = self._by_cox(1).is_possible
        return [design for design in designs.SIMULATED if possible or design.analysis != designs.COX]

    def aim_at_hazard_ratio(self, ratio: float) -> None:
        """The log hazard ratio is close to proportional to the benefit, so a few rescalings find the benefit."""
        benefit = self.placebo.moments(1).residual_sd[0] / 5
        for _ in range(6):
            self._follow(self.plan._replace(benefit=benefit))
            if not (analysis := self._by_cox(1)).is_possible or not (found := analysis.large.estimate.item()) < 0:
                break
            if abs(found / np.log(ratio) - 1) < 0.01:
                return
            benefit *= np.log(ratio) / found
        raise InputError(
            f"No benefit in {self.placebo.entrants.endpoint} gives “{self.recruitment.milestone.label}” a hazard ratio "
            f"of {ratio:g} on this schedule. Choose a commoner milestone, more visits, or give --slowing."
        )

    def row(self, design: Design) -> dict[str, str | float]:
        moments = self.placebo.moments(design.covariates, design.share)
        size = partial(simulated_row, design, moments=moments, plan=self.plan, usual=self.usual)
        if design.analysis == designs.MMRM:
            paths = self.population[self.recruitment.outcome]
            return size(ByMmrm(paths, self.plan, design.covariates, self.plan.effect_size(moments)[0]))
        if design.analysis == designs.COX:
            row = size(analysis := self._by_cox(design.covariates))
            events = analysis.events_found @ np.array([row["per_arm"], row["treated"]])
            figures = np.exp(analysis.large.estimate.item()), analysis.event_share, np.round(events)
            return row | dict(zip(EVENT_COLUMNS, figures, strict=True))
        return design_row(design, moments, self.plan, self.usual)

    def _follow(self, plan: Plan) -> None:
        usual = designs.USUAL_DESIGN.covariates
        self.plan, self.usual = plan, plan.sizes(plan.effect_size(self.placebo.moments(usual)), usual)[0]

    def _by_cox(self, covariates: int) -> ByCox:
        """A milestone's other outcomes are slowed by the same share as the endpoint."""
        own = self.worsening[self.recruitment.outcome]
        benefit = self.plan.benefit or self.plan.options.slowing * own
        share = np.clip(benefit / own, 0, 1) if own > 0 else 0
        benefits = {name: share * max(each, 0) for name, each in self.worsening.items()}
        benefits[self.recruitment.outcome] = benefit
        return ByCox(self.population, self.plan, covariates, self.recruitment.milestone, benefits)
