"""Learning the predictive distribution around a point forecast, from out-of-fold errors."""

from functools import cache, partial
from typing import NamedTuple

import numpy as np

from pdforecast.arrays import Bools, Floats, Params, nest, unnest
from pdforecast.data.history import History
from pdforecast.data.medication import Medication
from pdforecast.data.outcomes import Outcome, Outcomes
from pdforecast.data.targets import Pairs
from pdforecast.data.visits import Visits
from pdforecast.engines.compiling import entry_point
from pdforecast.engines.logistic import logistic
from pdforecast.features.lags import MEMORY_MONTHS, chosen_inputs, decayed_mean, medication_flags
from pdforecast.forecasting.distribution import LOGISTIC_VARIANCE, ScoreDistribution, root

FEWEST_TO_CALIBRATE = 20
"""With fewer, not even one patient is expected in each 5% tail of a 90% interval."""
MOST_PAIRS = 40_000
_PRIOR_STRENGTH = 4.0
_PRIOR_INTERCEPTS = (0.0, np.log(0.3), -4.0)  # location, log scale, log odds of the extra zeros
_INTERCEPT, _HORIZON = 0, 1  # columns of the design
_NARROWEST, _WIDEST = np.log(0.01), np.log(3.0)
_USUAL_WIDENING = 0.25  # of the log scale, for each unit of the log horizon
_HORIZONS = 240 / 2.0 ** np.arange(10, -1, -1)  # months at which the cost of a small fit is kept
_ESTIMATED = 5  # about as many figures are learnt for each horizon: its drift, spread and their slopes


class Context(NamedTuple):
    """What, besides the point forecast, says how far off it may be."""

    outcomes: Outcomes
    months_ahead: Floats  # (rows,)
    last: Floats  # (rows, scored), NaN if never scored; in the state asked for, if recently examined so
    scored: Floats  # (rows, scored) scores so far
    volatility: Floats  # (rows, scored) recent squared visit-to-visit change on the root scale
    medication: Floats  # (rows, 4) ON and OFF, at the origin and recently


def context_of(calibration: Params, past: History, months_ahead: Floats, state: Medication | None) -> Context:
    running = past.running(partial(_running, calibration["memory"].item()))
    context = Context(
        past.outcomes, months_ahead, *np.split(running, len(past.outcomes.scored) * np.arange(1, 4), axis=1)
    )
    if state:
        in_state = past.recent_scores(state)
        np.copyto(context.last, in_state, where=~np.isnan(in_state))
    return context


def channel(outcome: Outcome, state: Medication | None) -> str:
    """The name of a calibration. An outcome that medication changes has one more for each state."""
    return f"{outcome.name}/{state.name.lower() if state and outcome.medicated else 'any'}"


def fit_calibration(pairs: Pairs, points: Floats, added: Floats) -> Params:
    """A calibration for each outcome and state that enough patients were followed up in.

    `points` are by state, and `added` is the variance that missing inputs already account for.
    """
    calibration, outcomes = {"memory": np.array(MEMORY_MONTHS)}, pairs.past.outcomes
    for state in (None, Medication.ON, Medication.OFF):
        context, later = context_of(calibration, pairs.past, pairs.months_ahead, state), pairs.later.scores_in(state)
        for outcome, variance in zip(outcomes.by_name.values(), added.T, strict=True):
            observed = outcomes.values(later, outcome)
            known, name = ~np.isnan(observed), channel(outcome, state)
            if not unnest(name, calibration) and len(np.unique(pairs.past.patient[known])) >= FEWEST_TO_CALIBRATE:
                terms = _terms(context, points[state or Medication.UNKNOWN], outcome)
                design = np.column_stack(list(terms.values()))[known]
                bins = score_bins(observed[known], outcome.steps) - terms["level"][known]
                fitted = _maximise_likelihood(design, bins, observed[known] < 0.5, variance[known])
                fitted |= {"inputs": np.array(list(terms)), "inflation": _inflation(pairs.take(known))}
                calibration |= nest(name, fitted)
    return calibration


def calibrated(fitted: Params, context: Context, point: Floats, outcome: Outcome) -> ScoreDistribution:
    """The distribution that one channel of a calibration gives."""
    terms = _terms(context, point, outcome)
    shift, log_scale, log_odds = (_standard(chosen_inputs(fitted, terms), fitted) @ fitted["weights"]).T
    scale, zero = np.exp(log_scale.clip(_NARROWEST, _WIDEST)), logistic(log_odds.clip(max=8))
    inflation = np.interp(context.months_ahead, *fitted["inflation"])
    return ScoreDistribution(terms["level"] + shift, inflation * scale, zero, outcome.steps, outcome.continuous)


def _inflation(pairs: Pairs) -> Floats:
    """(2, horizons): months, and the factor on the spread there that allows for the error of the fit itself.

    A drift that is seen over half the horizon is known half as well, so that patient counts for a quarter.
    """
    longest = np.zeros(pairs.past.patient.max() + 1)
    np.maximum.at(longest, pairs.past.patient, pairs.months_ahead)
    patients = np.square((longest / _HORIZONS[:, None]).clip(max=1)).sum(axis=1)
    return np.array([_HORIZONS, np.sqrt(1 + _ESTIMATED / (patients + 1))])


def _running(memory: float, visits: Visits) -> Floats:
    scores = visits.scores
    last = visits.carry_forward(scores)
    jump = np.where(visits.rank[:, None] > 0, (root(scores) - root(np.roll(last, 1, axis=0))) ** 2, np.nan)
    return np.column_stack(
        [
            last,
            visits.accumulate(np.add, ~np.isnan(scores)),
            np.nan_to_num(decayed_mean(visits, jump, memory)),
            medication_flags(visits, memory),
        ]
    )


def _terms(context: Context, point: Floats, outcome: Outcome) -> dict[str, Floats]:
    """What the distribution's parameters are linear in. `level` is the forecast on the root scale."""
    outcomes, own = context.outcomes, context.outcomes.columns(outcome)
    level, last = root(outcomes.values(point, outcome)), outcomes.values(context.last, outcome)
    count = context.scored[:, own].min(axis=1)
    routine = [column for column, each in enumerate(outcomes.scored) if not each.blank_is_best] or own
    return {
        "intercept": np.ones(len(level)),
        "log horizon": np.log(context.months_ahead + 6),
        "level": level,
        "1 / level": 1 / level,
        "last less level": np.nan_to_num(root(last) - level),
        "last at best": last == 0,
        "never scored": count == 0,
        "1 / scores": 1 / count.clip(min=1),
        "own volatility": np.sqrt(context.volatility[:, own].mean(axis=1)),
        "volatility": np.sqrt(context.volatility[:, routine].mean(axis=1)),
        **dict(zip(("on", "off", "recently on", "recently off"), context.medication.T, strict=True)),
    }


def _standard(design: Floats, fitted: Params) -> Floats:
    """Columns are held within the calibrated range, but for the horizon: uncertainty keeps growing past it."""
    highest = np.where(np.arange(design.shape[1]) == _HORIZON, np.inf, fitted["highest"])
    return (design.clip(fitted["lowest"], highest) - fitted["centre"]) / fitted["spread"]


def _maximise_likelihood(design: Floats, bins: Floats, is_zero: Bools, added: Floats) -> Params:
    from scipy.optimize import minimize

    fitted = {"lowest": design.min(axis=0), "highest": design.max(axis=0)}
    fitted |= {"centre": design.mean(axis=0), "spread": design.std(axis=0).clip(min=0.1)}
    fitted["centre"][_INTERCEPT], fitted["spread"][_INTERCEPT] = 0, 1
    prior, lowest = np.zeros((design.shape[1], 3)), np.full((design.shape[1], 3), -np.inf)
    prior[_INTERCEPT] = _PRIOR_INTERCEPTS
    prior[_HORIZON, 1] = _USUAL_WIDENING * fitted["spread"][_HORIZON]
    lowest[_HORIZON, 1] = 0.02  # further ahead is never more certain
    by_column = np.asfortranarray(_standard(design, fitted))  # as the products of the loss read it
    arguments = (by_column, np.ascontiguousarray(bins), is_zero, added / LOGISTIC_VARIANCE, prior)
    result = minimize(
        _penalised_loss,
        np.maximum(prior, lowest).ravel(),
        arguments,
        "L-BFGS-B",
        jac=True,
        bounds=[(bound, None) for bound in lowest.ravel()],
        options={"maxiter": 150, "ftol": 1e-6},
    )
    return fitted | {"weights": result.x.reshape(prior.shape)}


def score_bins(observed: Floats, maximum: int) -> Floats:
    """(2, rows) edges, on the root scale, of the whole score observed. The end bins are open."""
    whole, far = np.floor(observed + 0.5), 1e3
    return np.stack([np.where(whole > 0, root(whole - 0.5), -far), np.where(whole < maximum, root(whole + 0.5), far)])


def _penalised_loss(
    flat: Floats, design: Floats, bins: Floats, is_zero: Bools, added: Floats, prior: Floats
) -> tuple[float, Floats]:
    """The mean negative log posterior and its gradient. `bins` are relative to the point forecast.

    `added` joins the square of the scale.
    """
    weights = flat.reshape(prior.shape)
    shift, log_scale, log_odds = weights.T @ design.T
    own = np.exp(2 * np.minimum(np.maximum(log_scale, _NARROWEST), _WIDEST))
    scale = np.sqrt(own + added)
    z = (bins - shift) / scale
    likelihood, slopes = np.empty(len(design)), np.empty((3, len(design)))
    _fill_likelihood(z, logistic(z), logistic(log_odds), is_zero, likelihood, slopes)
    slopes[0] /= scale
    slopes[1] *= ((log_scale > _NARROWEST) & (log_scale < _WIDEST)) * own / (own + added)
    penalty = _PRIOR_STRENGTH * (weights - prior) * _prior_weights(prior.shape[0])
    loss = 0.5 * np.vdot(penalty, weights - prior) - np.log(likelihood).sum()
    gradient = penalty - (slopes @ design).T
    return loss / len(design), gradient.ravel() / len(design)


@entry_point("the calibration")
def _fill_likelihood(z: Floats, cdf: Floats, zero: Floats, is_zero: Bools, likelihood: Floats, slopes: Floats) -> None:
    """Each row's, and the slopes of its logarithm in the standardised location, the log scale and the log odds."""
    for row in range(len(zero)):
        lower, upper, rest = cdf[0, row], cdf[1, row], 1 - zero[row]
        likelihood[row] = zero[row] * is_zero[row] + rest * (upper - lower) + 1e-12
        share, entering, leaving = rest / likelihood[row], lower * (1 - lower), upper * (1 - upper)
        slopes[0, row] = share * (entering - leaving)
        slopes[1, row] = share * (entering * z[0, row] - leaving * z[1, row])
        slopes[2, row] = share * zero[row] * (is_zero[row] - (upper - lower))


@cache
def _prior_weights(columns: int) -> Floats:
    """Slopes are shrunk toward zero hard enough that a small cohort cannot overfit them; intercepts are almost free."""
    weights = np.tile([100.0, 25.0, 0.5], (columns, 1))
    weights[_INTERCEPT] = 0.05
    return weights
