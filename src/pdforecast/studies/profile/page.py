"""The page of a cohort's profile. The paper's page borrows its figures and its tables of columns."""

import altair as alt
import pandas as pd

from pdforecast.models.paper.skew import SKEWED, TRANSFORMS
from pdforecast.pages.blocks import Chart, Facts, KeyFigure, KeyFigures, Note, Section, Table
from pdforecast.pages.charts import layered, lines, panels
from pdforecast.pages.page import Page
from pdforecast.pages.wording import by_outcome, number, p_value, provenance
from pdforecast.studies.options import LEAST_MOTOR, SMALLEST_GROUP
from pdforecast.studies.profile.columns import skewness_column
from pdforecast.studies.profile.study import Profile


def profile_page(profile: Profile) -> Page:
    sections = [
        Section("Columns", share_figures(profile), gaps_table(profile.columns), skew_table(profile.columns)),
        _visits(profile),
        _trajectories(profile),
        _groups(profile),
        Section("Methods", Facts(provenance(profile.cohort))),
    ]
    return Page("Cohort profile", profile.verdict, sections, profile.cohort.simulated)


def share_figures(profile: Profile, beside_absent: str = "", beside_skewed: str = "") -> KeyFigures:
    shares, cohort = profile.shares, profile.cohort
    absent = KeyFigure(number(shares.absent_values, ".1%"), "of assay values absent", beside_absent)
    return KeyFigures(
        KeyFigure(f"{len(cohort.patients):,}", "patients", f"{len(cohort.visits):,} visits"),
        KeyFigure(f"{shares.missing_scores:.1%}", "of scores missing"),
        *([absent] if len(cohort.assays) else []),
        KeyFigure(f"{shares.skewed_columns:.1%}", "of numeric columns skewed", beside_skewed),
    )


def gaps_table(columns: pd.DataFrame, title: str = "Types and missing values") -> Table:
    headings = {"column": "Column", "type": "Type", "missing": "Missing", "mcar_p": "MCAR p", "imputation": "Filled by"}
    return Table(
        columns.filter(list(headings)).rename(columns=headings),
        title,
        "A small p means that gaps go with other columns, so they are not missing completely at random "
        "(MCAR). The paper fills such a column by soft-impute, and any other with its mean. No test can "
        "tell whether gaps also depend on the missing values themselves.",
        {"Missing": ".1%", "MCAR p": lambda p: "< 0.001" if p < 0.001 else p_value(p)},
    )


def skew_table(columns: pd.DataFrame) -> Table:
    headings = {"column": "Column", "skewness": "As it is"}
    headings |= {skewness_column(name): name[0].upper() + name[1:] for name in TRANSFORMS}
    rows = columns.dropna(subset="skewness")
    power = rows["power"].map(lambda power: f", power {number(power)}").where(rows["transform"] == "Box-Cox", "")
    return Table(
        rows[list(headings)].rename(columns=headings).assign(Chosen=rows["transform"] + power),
        "Skewness, and what each transform leaves",
        f"A column is skewed if its skewness lies beyond ±{SKEWED:g}, and then gets the transform that "
        "leaves least. The share above counts each analyte as a column. The paper does not say how it "
        "counted.",
    )


def _visits(profile: Profile) -> Section:
    stems = alt.Chart(profile.schedule).mark_bar(size=4)
    stems = stems.encode(
        x=alt.X("month:Q", title="Visit month", axis=alt.Axis(grid=False), scale=alt.Scale(padding=8, nice=False)),
        y=alt.Y("visits:Q", title="Visits"),
        tooltip=["month:Q", "visits:Q"],
    )
    retention = lines(
        profile.retention,
        "month",
        "share",
        "Months since the first visit",
        "Patients seen then or later",
        colour="source" if profile.retention["source"].nunique() > 1 else None,
        zero=True,
        spec=".0%",
    )
    return Section(
        "Visits and follow-up",
        Chart("schedule", "Visit schedule", layered(stems)),
        Chart(
            "retention",
            "Who is still followed",
            retention,
            "Visits alone cannot tell a patient who dropped out from one whose study ended.",
        ),
        Table(
            profile.follow_up.rename(
                columns={"follow_up": "Follow-up", "patients": "Patients", **profile.cohort.outcomes.labels}
            ),
            "Mean first scores, by length of follow-up",
            "If those who leave early started worse, later visits understate progression.",
            dict.fromkeys(profile.cohort.outcomes.labels.values(), ".1f"),
        ),
    )


def _trajectories(profile: Profile) -> Section | None:
    views = {
        outcome.label: lines(
            rows,
            "month",
            "median",
            "Months since the first visit",
            outcome.unit.capitalize(),
            colour="group",
            band=("lower", "upper"),
            points=True,
            zero=outcome.best == 0,
        )
        for outcome, rows in by_outcome(profile.trajectories, profile.cohort.outcomes.one_by_one()).items()
    }
    caption = (
        f"Median and middle half, wherever at least {SMALLEST_GROUP} patients were scored. Later points "
        f"rest on those who stayed."
    )
    if len(profile.groups):
        caption += f" Probable controls start with a part III below {LEAST_MOTOR:g}."
    if not views:
        return None
    return Section("Scores", Chart("trajectories", "Scores over time", panels(views, height=190), caption))


def _groups(profile: Profile) -> Section | None:
    if profile.groups.empty:
        return None
    near_normal = f"Start below {LEAST_MOTOR:g}"
    headings = {
        "group": "Group",
        "patients": "Patients",
        "first_motor": "Mean first part III",
        "near_normal": near_normal,
        "follow_up": "Median months followed",
        "like_controls": "Like controls",
    }
    advice = (
        "Controls are easy to forecast and hardly progress, so they flatter a model's accuracy and dilute a "
        "trial's endpoint. Check who they are, and read the subgroups in an evaluation."
    )
    return Section(
        "Groups that look like controls",
        Note(" ".join([*profile.warnings, advice])) if profile.warnings else "No group looks like controls.",
        Table(
            profile.groups.rename(columns=headings),
            "Groups by visit spacing and by label",
            "Spacing is a patient's shortest gap between visits. Patients without a part III are left out.",
            {"Mean first part III": ".1f", near_normal: ".0%", "Median months followed": ".0f"},
            strong=profile.groups.loc[profile.groups["like_controls"], "group"].tolist(),
        ),
    )
