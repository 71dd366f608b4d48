"""Figures 2 to 7 of the paper."""

import altair as alt
import pandas as pd

from pdforecast.data.scales import PARTS, USUAL
from pdforecast.pages.blocks import Chart
from pdforecast.pages.charts import View, guides, heat_map, layered, lines, panels, predicted_against_observed
from pdforecast.pages.theme import BLUE, GREY, MUTED, SEQUENTIAL
from pdforecast.pages.wording import number
from pdforecast.studies.metrics import ALL
from pdforecast.studies.paper import published
from pdforecast.studies.paper.published import KAN, LSTM
from pdforecast.studies.paper.selection import Selection
from pdforecast.studies.paper.study import Reproduction

SHORT_NAMES = {LSTM: "LSTM", KAN: "KAN"}
_FIRST_BOX = {LSTM: "27 inputs at each visit up to the origin", KAN: "27 inputs at the origin"}
_BOX_STEP = 52


def correlations(selection: Selection) -> Chart | None:
    matrix, (first, second) = selection.correlations, (USUAL.labels[part] for part in PARTS[:2])
    if matrix.empty:
        return None
    ours = matrix.reindex(index=[first], columns=[second]).iloc[0, 0]
    here = f", and at {number(ours)} here" if pd.notna(ours) else ""
    caption = f"Parts I and II correlate at {published.CORRELATION} in the paper{here}."
    if len(selection.peptides):
        caption += " The peptides are those of Figure 3, as present or absent, at visits with a sample."
    return Chart("figure-2-correlations", "Figure 2. Correlations", heat_map(matrix, "Pearson's r", limit=1), caption)


def densities(selection: Selection) -> Chart | None:
    views = {
        f"{place}. {_shortened(str(name))}": lines(
            rows, "total", "density", "Total I+II+III", "Density", colour="presence", zero=True
        )
        for place, (name, rows) in enumerate(selection.densities.groupby("analyte", sort=False), 1)
    }
    if not views:
        return None
    return Chart(
        "figure-3-densities",
        "Figure 3. Total score, by the presence of each top peptide",
        panels(views, columns=3, height=150),
        "The best few of many peptides differ somewhat even by chance, and a difference in level need not "
        "help a forecast that already knows the level.",
    )


def structures(parameters: pd.DataFrame) -> Chart:
    views = {name: _boxes(model, parameters[parameters["model"] == model]) for model, name in SHORT_NAMES.items()}
    return Chart(
        "figure-4-structures",
        "Figure 4. The two networks",
        panels(views),
        "Dropout of 0.2 acts between the LSTM layers, and on the KAN's hidden units.",
    )


def losses(study: Reproduction, model: str, figure: int) -> Chart:
    """The first fold's curves."""
    rows, fit = (table[(table["model"] == model) & (table["fold"] == 1)] for table in (study.losses, study.training))
    curves = rows.rename(columns=str.capitalize).melt("Epoch", ["Training", "Validation"], "curve", "loss")
    view = lines(curves, "Epoch", "loss", "Epoch", "MSE of standardised scores", colour="curve", points=len(rows) < 10)
    best = fit["best_epoch"].item()
    return Chart(
        f"figure-{figure}-{SHORT_NAMES[model].lower()}-loss",
        f"Figure {figure}. Training and validation loss of the {SHORT_NAMES[model]}",
        view + guides(x=best)[0],
        f"In the first fold. The weights of epoch {best} (dashed) were kept. Validation patients are set "
        "aside from the training patients, and are not those who are scored.",
    )


def agreement(study: Reproduction) -> Chart:
    metrics = study.metrics[(study.metrics["model"] == KAN) & (study.metrics["horizon"] == ALL)]
    smape, predictions = metrics.set_index("outcome")["smape"], study.predictions
    views = {
        f"{USUAL.labels[part]}, SMAPE {smape[part]:.1f}": predicted_against_observed(
            rows["mean"].to_numpy(), rows["observed"].to_numpy(), "points"
        )
        for part, rows in predictions[predictions["model"] == KAN].groupby("outcome", observed=True)
    }
    return Chart(
        "figure-7-predicted-against-actual",
        "Figure 7. The KAN's forecasts against the actual scores",
        panels(views, height=260),
        "Held-out patients at all horizons. A perfect forecast would lie on the dashed line.",
    )


def _shortened(name: str, most: int = 26) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"


def _boxes(model: str, layers: pd.DataFrame) -> View:
    """The layers from top to bottom, joined by a line."""
    details = [f"{count:,} weights" for count in layers["parameters"]]
    data = pd.DataFrame(
        {"name": [_FIRST_BOX[model], *layers["layer"], "Parts I to IV"], "detail": ["input", *details, "output"]}
    )
    data = data.assign(middle=data.index + 0.5, top=data.index + 0.13, bottom=data.index + 0.87, next=data.index + 1.13)
    scale = alt.Scale(domain=[len(data), 0], nice=False)
    top, middle, bottom = (alt.Y(f"{name}:Q", axis=None, scale=scale) for name in ("top", "middle", "bottom"))
    boxes = alt.Chart(data)
    return layered(
        alt.Chart(data[:-1]).mark_rule(color=GREY, strokeWidth=2).encode(bottom, y2="next:Q"),
        boxes.mark_rect(fill=SEQUENTIAL[0], stroke=BLUE, cornerRadius=5).encode(top, y2="bottom:Q"),
        boxes.mark_text(dy=-7).encode(middle, text="name:N"),
        boxes.mark_text(dy=9, fontSize=11, color=MUTED).encode(middle, text="detail:N"),
        height=_BOX_STEP * len(data),
    )
