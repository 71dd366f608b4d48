"""Training the paper's models in folds of patients, and setting their errors beside the published ones."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdforecast.arrays import Floats, Ints, Params, unnest
from pdforecast.data.cohort import SOURCE, Cohort
from pdforecast.data.scales import PARTS, USUAL
from pdforecast.data.splits import assign_folds, random_stream
from pdforecast.data.targets import Pairs, horizon_pairs
from pdforecast.errors import InputError
from pdforecast.forecasting.calibration import FEWEST_TO_CALIBRATE
from pdforecast.forecasting.forecaster import LAST_SCORE
from pdforecast.forecasting.options import LEVEL, Question
from pdforecast.forecasting.training import require_four_parts
from pdforecast.models import build_model
from pdforecast.models.paper.peptides import chosen_peptides
from pdforecast.parallel import run_all
from pdforecast.prose import counted, listing
from pdforecast.studies.metrics import ALL, KEYS, compare_rmse, compared_errors, error_table, overall
from pdforecast.studies.omissions import unscored_horizons, usual_gap
from pdforecast.studies.options import MOST_GROUPS, SMALLEST_GROUP
from pdforecast.studies.paper import published
from pdforecast.studies.paper.options import MOST_EPOCHS, PaperOptions
from pdforecast.studies.paper.published import KAN, LSTM
from pdforecast.studies.paper.selection import Selection, describe_selection
from pdforecast.studies.profile.study import Profile, profile_cohort

NETWORKS = (LSTM, KAN, "rnn")
MODELS = (*NETWORKS, "forest", "ridge", LAST_SCORE)  # slowest first, so that the workers finish together
NAMES = {LSTM: "the LSTM", KAN: "the KAN", LAST_SCORE: "the last score", "ridge": "ridge regression"}
QUESTIONS = ((KAN, LSTM), (KAN, LAST_SCORE), (LSTM, LAST_SCORE), (KAN, "ridge"))


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction:
    cohort: Cohort
    profile: Profile
    selection: Selection
    parameters: pd.DataFrame  # Tables 2 and 3: each layer's weights, ours and published
    predictions: pd.DataFrame  # a row per model, origin, horizon and observed part
    metrics: pd.DataFrame  # Tables 4 to 7, by model, outcome and horizon, with the published figures
    by_source: pd.DataFrame  # the overall metrics within each source, if there are several
    comparisons: pd.DataFrame  # the paired differences in RMSE that answer the paper's question
    training: pd.DataFrame  # for each model and fold, the seconds and epochs that it took
    losses: pd.DataFrame  # Figures 5 and 6
    horizons: Sequence[float]
    folds: int
    max_epochs: int
    seed: int

    @property
    def overall(self) -> pd.DataFrame:
        """A row per model, averaged over parts and pooled over horizons."""
        return overall(self.metrics).set_index("model")

    @property
    def verdict(self) -> str:
        answers = [_answer(row) for _, row in self.comparisons.iterrows()]
        key = "In brackets are the differences in RMSE, with their 95% intervals."
        return " ".join([*answers, key, *self._cautions(), *unscored_horizons(self.predictions, self.horizons)])

    @property
    def seconds(self) -> pd.Series:
        """By model, the median fold's training time."""
        return self.training.groupby("model")["seconds"].median()

    def _cautions(self) -> Iterator[str]:
        if self.max_epochs < MOST_EPOCHS and (self.training["epochs"] == self.max_epochs).any():
            yield f"Training was cut short at {counted(self.max_epochs, 'epoch')}, so the networks had no fair test."
        scored = [USUAL.labels[part] for part in PARTS if (self.predictions["outcome"] == part).any()]
        if len(scored) < len(PARTS):
            yield f"Averages here are of {listing(scored)} alone, and the paper's are of all four parts."


class _Fit(NamedTuple):
    model: str
    fold: int
    seconds: float
    forecasts: Floats  # (the fold's pairs, 4)
    params: Params


def reproduce_paper(cohort: Cohort, options: PaperOptions) -> Reproduction:
    """Each patient is scored once, by models that never saw them."""
    question, folds, max_epochs, seed = Question(options.horizons), options.folds, options.max_epochs, options.seed
    require_four_parts(cohort, "This study")
    pairs = horizon_pairs(cohort, question.horizons)
    _check(cohort, pairs, question)
    fold = assign_folds(cohort, folds, random_stream(seed, "folds", 0))
    tasks = [(name, number) for name in MODELS for number in range(folds)]
    fits = run_all(partial(_fit, cohort, pairs, fold, max_epochs, seed), tasks, "Training")
    predictions = _predictions(cohort, pairs, fold, fits, question)
    chosen = [name for fit in fits if fit.model == KAN for name in chosen_peptides(unnest("peptides", fit.params))]
    return Reproduction(
        cohort,
        profile_cohort(cohort),
        describe_selection(cohort, chosen),
        _parameters({fit.model: unnest("network", fit.params) for fit in fits}),
        predictions,
        _metrics(predictions, seed),
        _by_source(cohort, predictions),
        _comparisons(predictions, seed),
        _training(fits),
        _losses(fits),
        question.horizons,
        folds,
        max_epochs,
        seed,
    )


def _check(cohort: Cohort, pairs: Pairs, question: Question) -> None:
    if (found := len(np.unique(pairs.past.patient))) < FEWEST_TO_CALIBRATE:
        horizons = ", ".join(f"{horizon:g}" for horizon in question.horizons)
        raise InputError(
            f"{found} patients have a scored visit about {horizons} months after another, but the study "
            f"needs {FEWEST_TO_CALIBRATE}. {usual_gap(cohort)} "
            "Add patients, or choose horizons that suit the visit schedule."
        )


def _fit(cohort: Cohort, pairs: Pairs, fold: Ints, max_epochs: int, seed: int, task: tuple[str, int]) -> _Fit:
    name, number = task
    model = build_model(name, **({"max_epochs": max_epochs} if name in NETWORKS else {}))
    start = time.perf_counter()
    params = model.fit(cohort.select(fold != number), random_stream(seed, name, number))
    seconds, unseen = time.perf_counter() - start, pairs.take(fold[pairs.past.patient] == number)
    forecasts = model.predict(params, unseen.past, unseen.months_ahead) if len(unseen) else unseen.later.scores
    return _Fit(name, number, seconds, forecasts.clip(0, USUAL.steps), params)


def _predictions(cohort: Cohort, pairs: Pairs, fold: Ints, fits: list[_Fit], question: Question) -> pd.DataFrame:
    row, part = np.nonzero(~np.isnan(pairs.later.scores))
    fold_of_pair = fold[pairs.past.patient]
    forecasts = {name: np.empty_like(pairs.later.scores) for name in MODELS}
    for fit in fits:
        forecasts[fit.model][fold_of_pair == fit.fold] = fit.forecasts
    targets = {
        "fold": fold_of_pair[row] + 1,
        "patient_id": pd.Categorical.from_codes(pairs.past.patient[row], cohort.patients.index),
        "origin_month": pairs.past.month[row],
        "horizon": pairs.months_ahead[row].astype(question.horizon_type),
        "outcome": pd.Categorical.from_codes(part, PARTS),
        "observed": pairs.later.scores[row, part],
    }
    tables = [pd.DataFrame({"model": name, **targets, "mean": forecasts[name][row, part]}) for name in MODELS]
    return pd.concat(tables, ignore_index=True)


def _metrics(predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    table = compared_errors(predictions, LEVEL, seed)
    return table.merge(published.METRICS.assign(horizon=ALL), on=KEYS, how="left")


def _by_source(cohort: Cohort, predictions: pd.DataFrame) -> pd.DataFrame:
    if SOURCE not in cohort.patients or not 1 < cohort.patients[SOURCE].nunique() <= MOST_GROUPS:
        return pd.DataFrame()
    tables = [
        overall(error_table(rows)).assign(source=source, patients=patients)
        for source, rows in predictions.groupby(predictions["patient_id"].map(cohort.patients[SOURCE]))
        if (patients := rows["patient_id"].nunique()) >= SMALLEST_GROUP
    ]
    return pd.concat(tables or [pd.DataFrame()], ignore_index=True)


def _comparisons(predictions: pd.DataFrame, seed: int) -> pd.DataFrame:
    rows = []
    for model, reference in QUESTIONS:
        table = overall(compare_rmse(predictions[predictions["model"].isin([model, reference])], reference, seed))
        table = table.set_index("model")
        figures = table.loc[model, ["rmse", "difference", "difference_lower", "difference_upper"]]
        rows.append({"model": model, "reference": reference, "reference_rmse": table.loc[reference, "rmse"], **figures})
    return pd.DataFrame(rows)


def _answer(row: pd.Series) -> str:
    model, reference = NAMES[row["model"]], NAMES[row["reference"]]
    lower, upper = row["difference_lower"], row["difference_upper"]
    finding = "beats" if upper < 0 else "is worse than" if lower > 0 else "cannot be told apart from"
    return f"T{model[1:]} {finding} {reference} ({row['difference']:+z.2f}, {lower:+z.2f} to {upper:+z.2f})."


def _parameters(networks: dict[str, Params]) -> pd.DataFrame:
    from pdforecast.engines import kan  # these load Numba and JAX
    from pdforecast.engines.recurrent import training as recurrent

    counts = {LSTM: list(recurrent.parameter_counts(networks[LSTM]).values()), KAN: kan.parameter_counts(networks[KAN])}
    rows = [
        (model, *layer, ours)
        for model in (LSTM, KAN)
        for layer, ours in zip(published.LAYERS[model], counts[model], strict=True)
    ]
    return pd.DataFrame(rows, columns=["model", "layer", "published", "parameters"])


def _training(fits: list[_Fit]) -> pd.DataFrame:
    rows = [{"model": fit.model, "fold": fit.fold + 1, "seconds": fit.seconds} for fit in fits]
    return pd.DataFrame(rows).merge(_epochs(_losses(fits)), how="left")


def _epochs(losses: pd.DataFrame) -> pd.DataFrame:
    groups = losses.set_index("epoch").groupby(["model", "fold"])["validation"]
    return groups.agg(epochs="size", best_epoch="idxmin").astype("Int64").reset_index()


def _losses(fits: list[_Fit]) -> pd.DataFrame:
    rows = [
        (fit.model, fit.fold + 1, epoch, *losses)
        for fit in fits
        if fit.model in NETWORKS
        for epoch, losses in enumerate(fit.params["network/losses"].tolist(), 1)
    ]
    return pd.DataFrame(rows, columns=["model", "fold", "epoch", "training", "validation"])
