"""The page of a finished trial."""

import pandas as pd

from pdforecast.pages.blocks import Chart, Facts, KeyFigure, KeyFigures, Note, Section, Table
from pdforecast.pages.charts import intervals, lines, panels
from pdforecast.pages.page import Page
from pdforecast.pages.wording import interval_cells, model_facts, number, p_value, provenance
from pdforecast.prose import counted
from pdforecast.studies.effect.study import WITH_FORECAST, TrialEffect
from pdforecast.studies.effect.wording import (
    LABELS,
    coverage,
    figure_format,
    leading_analysis,
    methods_paragraph,
    tipping_points,
    unit_of,
    verdict_of,
)


def effect_page(result: TrialEffect) -> Page:
    builders = (_effects, _course, _saving, _time_to_event, _tipping, _patients, _methods)
    return Page("Treatment effect", verdict_of(result), [each(result) for each in builders], result.cohort.simulated)


def effect_table(result: TrialEffect, rows: pd.DataFrame) -> pd.DataFrame:
    """As text, for the page and the terminal."""
    differences = interval_cells(rows, "estimate", "lower", "upper", figure_format(result))
    table = {
        "Analysis": rows["analysis"].map(LABELS),
        "Arm": rows["arm"],
        "Month": rows["visit_month"].map("{:g}".format),
        f"Difference ({coverage(result)} interval)": rows["note"].where(rows["note"] != "", differences),
        "SE": [number(value, figure_format(result)) for value in rows["se"]],
        "df": [number(value, ",.0f") for value in rows["df"]],
        "p": rows["p"].map(p_value),
    }
    return pd.DataFrame(table)


def _effects(result: TrialEffect) -> Section:
    final, spec, leading = result.final, figure_format(result), leading_analysis(result)
    main = final[final["analysis"] == leading].dropna()
    figures = [
        KeyFigure(
            number(row.estimate, spec),
            f"{row.arm} less {result.arms[0]}",
            f"{number(row.lower, spec)} to {number(row.upper, spec)}",
        )
        for row in main.head(3).itertuples()
    ]
    randomised, completed = result.patients[["randomised", "completed"]].sum()
    figures += [
        KeyFigure(f"{randomised:,}", "randomised"),
        KeyFigure(f"{completed / randomised:.0%}", "with a final score"),
    ]
    known = final.dropna()
    known = known.assign(label=known["analysis"].map(LABELS) + (", " + known["arm"] if len(result.arms) > 2 else ""))
    title = f"Difference from {result.arms[0]} ({unit_of(result)})"
    strong = list(known["label"][known["analysis"] == leading])
    chart = intervals(known, "label", "estimate", "lower", "upper", title, reference=0, strong=strong, spec=spec)
    caption = "Report the analysis that the protocol named. Choosing one by its result spoils its p value."
    return Section(
        f"Effects at month {final['visit_month'].max():g}",
        KeyFigures(*figures),
        Chart("effects", f"Change in {result.endpoint}", chart) if len(known) else None,
        Table(effect_table(result, final).drop(columns="Month"), caption=caption, strong=[LABELS[leading]]),
    )


def _course(result: TrialEffect) -> Section:
    course, fitted = result.course, result.course["change"].notna().any()
    start = pd.DataFrame({"arm": result.arms}).assign(**dict.fromkeys(course.columns[1:], 0.0))
    column, band = ("change", ("lower", "upper")) if fitted else ("observed_change", None)
    shown = pd.concat([start, course]).dropna(subset=column)
    titles, ticks = (
        ("Months since randomisation", f"Mean change ({unit_of(result)})"),
        list(shown["visit_month"].unique()),
    )
    chart = lines(shown, "visit_month", column, *titles, colour="arm", band=band, points=True, ticks=ticks)
    caption = (
        f"The MMRM's means for a patient with the average baseline, with {coverage(result)} intervals."
        if fitted
        else "The means of those who were seen, since the MMRM could not be fitted."
    )
    rows = result.effects[result.effects["analysis"] == leading_analysis(result)]
    table = effect_table(result, rows).assign(
        **{"Seen in the arm": rows["patients"], "Controls seen": rows["controls"]}
    )
    return Section("The course by arm", Chart("course", f"Change in {result.endpoint}", chart, caption), Table(table))


def _saving(result: TrialEffect) -> Section | None:
    if (saved := result.variance_saved.stack().dropna()).empty:
        return None
    arms, analyses = (saved.index.get_level_values(level) for level in range(2))
    followed = result.patients.set_index("arm")["followed"]
    table = {
        "Analysis": [LABELS[WITH_FORECAST[name]] for name in analyses],
        "Arm": arms,
        "Variance saved": saved.to_numpy(),
        "Worth, in patients": (followed[arms].to_numpy() + followed.iloc[0]) * (1 / (1 - saved.to_numpy()) - 1),
    }
    caption = (
        "Of the final difference, against the same analysis with the baseline score alone. The worth is how many more "
        "patients that analysis would need, in this arm and the control together, to be as precise."
    )
    formats = {"Variance saved": ".1%", "Worth, in patients": ",.0f"}
    return Section("What the forecast saved", Table(pd.DataFrame(table), caption=caption, formats=formats))


def _time_to_event(result: TrialEffect) -> Section:
    if result.milestone is None:
        name = result.endpoint.outcome.name
        return Section("Time to event", f"This needs to know which way is worse. Give --endpoint {name}:BEST:WORST.")
    if (rows := result.hazards).empty:
        return Section("Time to event", f"In some arm, nobody was ever at risk of “{result.milestone.label}”.")
    ratios = interval_cells(rows, "hazard_ratio", "lower", "upper")
    table = {
        "Analysis": rows["analysis"].map(LABELS),
        "Arm": rows["arm"],
        "Events": rows["events"],
        "Events in controls": rows["control_events"],
        f"Hazard ratio ({coverage(result)} interval)": rows["note"].where(rows["note"] != "", ratios),
        "p": rows["p"].map(p_value),
    }
    curves = pd.concat([pd.DataFrame({"arm": result.arms, "visit_month": 0.0, "event_free": 1.0}), result.event_free])
    final = result.event_free.drop_duplicates("arm", keep="last")  # carried on a little, to show the last step
    curves = pd.concat([curves, final.assign(visit_month=1.04 * final["visit_month"])])
    curves, titles = curves.eval("reached = 1 - event_free"), ("Months since randomisation", "Share with the event")
    ticks = [0, *result.event_free["visit_month"].unique()]
    chart = lines(
        curves, "visit_month", "reached", *titles, colour="arm", steps=True, zero=True, ticks=ticks, spec=".0%"
    )
    caption = "Kaplan-Meier estimates. A confirmed event needs the next visit too, so none dates from the last."
    return Section("Time to event", Chart("events", result.milestone.label, chart, caption), Table(pd.DataFrame(table)))


def _tipping(result: TrialEffect) -> Section:
    title = "If those who left did worse"
    if (rows := result.tipping).empty:
        fitted = result.course["change"].notna().any()
        return Section(title, "Every treated patient has a final score." if fitted else "This needs the MMRM.")
    titles = f"Added to each leaver's final score ({unit_of(result)})", f"Difference from {result.arms[0]}"
    views = {
        str(arm): lines(own, "shift", "estimate", *titles, band=("lower", "upper"), reference=0)
        for arm, own in rows.groupby("arm", sort=False)
    }
    chart = panels(views, columns=min(2, len(views)))
    caption = f"The band is the {coverage(result)} interval. The finding tips where it reaches the level line."
    points = tipping_points(result).set_index("arm")["shift"]
    arms = rows.drop_duplicates("arm")
    table = {
        "Arm": arms["arm"],
        "Without a final score": arms["leavers"].astype(int),
        "Tipping point": [
            number(points[arm], "+.3g") if arm in points else "not significant as it is" for arm in arms["arm"]
        ],
    }
    return Section(
        title,
        "The MMRM takes those without a final score to have gone on like similar patients who stayed. No data can "
        "test that. Here the treated arm's leavers are shifted against the effect, and the control arm's are not.",
        Chart("tipping", "The final difference, by how much leavers differed", chart, caption),
        Table(pd.DataFrame(table)),
    )


def _patients(result: TrialEffect) -> Section:
    names = {
        "arm": "Arm",
        "randomised": "Randomised",
        "with_baseline": "With a baseline",
        "followed": "And a later score",
        "completed": "And the last",
        "baseline_mean": "Baseline mean",
        "baseline_sd": "SD",
    }
    table = Table(result.patients.rename(columns=names))
    return Section("Patients", table, *map(Note, left_out(result)))


def left_out(result: TrialEffect) -> list[str]:
    patients = result.patients
    counts = {
        "left out for having no arm": (len(result.cohort.patients) - patients["randomised"].sum(), "patient"),
        "left out for having no baseline score": (
            (patients["randomised"] - patients["with_baseline"]).sum(),
            "patient",
        ),
        "set aside by the state or the estimand; --state any with --estimand policy counts all": (
            result.set_aside,
            "score",
        ),
        "not used, being away from the months analysed or second at one of them": (result.off_schedule, "score"),
    }
    return [
        f"{counted(*count)} {'was' if count[0] == 1 else 'were'} {why}." for why, count in counts.items() if count[0]
    ]


def _methods(result: TrialEffect) -> Section:
    facts = (model_facts(result.forecaster) if result.forecaster else {}) | provenance(result.cohort)
    return Section("Methods", methods_paragraph(result), Facts(facts))
