import json
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pdforecast
from pdforecast import patient_report
from pdforecast.data.scales import USUAL
from pdforecast.data.simulation.cohorts import simulate_cohort
from pdforecast.errors import InputError
from pdforecast.pages.blocks import Bullets, Chart, Facts, KeyFigure, KeyFigures, Note, Section, Table
from pdforecast.pages.charts import bars, predicted_against_observed
from pdforecast.pages.page import Page
from pdforecast.pages.rendering import specification
from pdforecast.pages.wording import interval, number
from pdforecast.readers import read_cohort
from pdforecast.studies.evaluation.characteristics import characteristics, target_counts
from pdforecast.studies.report import check_destination


def tags_of(html):
    parser, tags = HTMLParser(), []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, [name for name, _ in attributes]))
    parser.feed(html)
    return tags


def page_saying(text):
    rows = pd.DataFrame({text: [text], "value": [1.0]})
    blocks = [text, Note(text), Bullets(text), Facts({text: text}), KeyFigures(KeyFigure(text, text, text))]
    blocks += [Table(rows, text, text, searchable=True), Chart("name", text, bars(rows, text, "value", text), text)]
    return Page(text, text, [Section(text, *blocks)], False).html()


@given(st.lists(st.sampled_from(["</script>", "<!--", "<b>", '" x="', "'", "&lt;", "\\", "{{7}}", "é"]), min_size=1))
def test_no_text_changes_the_structure_of_a_page(pieces):
    text = "".join(pieces)
    assert tags_of(page_saying(text)) == tags_of(page_saying("x" * len(text)))


@pytest.mark.parametrize(
    ("value", "spec", "text"),
    [(-1.5, ".1f", "−1.5"), (-0.001, ".2f", "0.00"), (0.001, "+.1f", "0.0"), (np.nan, ".2f", "–"), (0.2, ".0%", "20%")],
)
def test_numbers(value, spec, text):
    assert number(value, spec) == text


def test_intervals_sort_by_their_estimates():
    cells = [interval(value, value - 1, value + 1, ",.1f") for value in (2, -3.5, 1200, np.nan, -0.5)]
    assert Table(pd.DataFrame({"Name": list("abcde"), "Effect": cells})).data()["ranks"] == [None, [3, 1, 4, 0, 2]]


def test_an_interval_without_ends_is_its_estimate():
    assert (interval(1, -2, 3, "g"), interval(1, np.nan, np.nan, "g")) == ("1 (−2 to 3)", "1")


@given(st.lists(st.tuples(st.floats(0, 132), st.integers(0, 132)), min_size=1))
def test_every_forecast_lands_in_its_own_cell_of_the_grid(pairs):
    predicted, observed = np.array(pairs, float).T
    cells = predicted_against_observed(predicted, observed, "points").layer[0].data
    assert cells["count"].sum() == len(pairs)
    for x, y, x2, y2, count in cells[["x", "y", "x2", "y2", "count"]].to_numpy():
        assert count == np.sum((x <= predicted) & (predicted < x2) & (y <= observed) & (observed < y2))


def test_a_notebooks_altair_settings_neither_reach_a_page_nor_change():
    chart = alt.Chart(pd.DataFrame({"x": range(6000)})).mark_point().encode(x="x:Q")
    with alt.theme.enable("dark"):
        spec = specification(chart)
        assert alt.theme.active == "dark"
    assert "usermeta" not in spec and [len(rows) for rows in spec["datasets"].values()] == [6000]


def test_altair_loads_only_for_a_page():
    code = "import sys; from pdforecast import *; sys.exit('altair' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_an_evaluation_saves_its_tables_page_and_charts(evaluation, tmp_path):
    written = evaluation.save(tmp_path, charts="svg")
    assert sorted(written) == sorted(tmp_path.iterdir())
    assert np.allclose(pd.read_csv(tmp_path / "metrics.csv")["rmse"], evaluation.metrics["rmse"])
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == len(evaluation.predictions)
    for chart in evaluation.page().charts():
        assert "Simulated data" in ElementTree.parse(tmp_path / "charts" / f"{chart.name}.svg").getroot().itertext()


def test_the_evaluation_page_gives_the_verdict_and_what_is_needed_to_repeat_it(evaluation, cohort):
    html, best = evaluation.page().html(), evaluation.overall.loc["ridge"]
    assert html.index("beats the last score") < html.index("<section")
    assert f"{best['rmse']:.2f} ({best['rmse_lower']:.2f} to {best['rmse_upper']:.2f})" in html
    assert cohort.checksum() in html and "Left to the author" in html
    assert repr(evaluation) == evaluation.verdict


def test_the_evaluation_page_names_patients_only_when_asked(evaluation):
    assert not re.search(r"S4-00\d\d", evaluation.page().html())
    assert re.search(r"S4-00\d\d", evaluation.page(ids=True).html())


def test_an_external_evaluation_of_the_baseline_on_one_part_describes_both_cohorts(cohort):
    scores = np.where([False, False, True, False], cohort.visits.scores, np.nan)
    one_part = replace(cohort, visits=replace(cohort.visits, scores=scores))
    first = np.arange(len(cohort.patients)) < 86
    result = pdforecast.evaluate(one_part.select(first), ["last"], test=one_part.select(~first), horizons=[12])
    page = result.page()
    described = next(section for section in page.sections if section and section.title == "Cohort")
    counts = described.blocks[0].rows.set_index("Characteristic").loc["Patients"]
    assert counts.to_dict() == {"Development data": "86", "Test data": "4"}
    assert not re.search(r">nan|nan<|nan%", page.html()) and page.chart_files("svg")


def test_the_evaluation_page_counts_dropped_rows_without_naming_files(evaluation, cohort, tmp_path):
    visits = cohort.visit_table().filter(regex="patient_id|visit_month|updrs")
    pd.concat([visits, visits.head(3)]).to_csv(tmp_path / "S4-0001.csv", index=False)
    html = replace(evaluation, cohort=read_cohort(tmp_path / "S4-0001.csv")).page().html()
    assert f"{len(visits) + 3} clinical and assay rows read; 3 dropped" in html and "S4-0001" not in html


def test_characteristics_agree_with_the_visit_table_and_hide_rare_levels(cohort):
    site = ["rare", *["north", "south"] * 44, "north"]
    table = characteristics(replace(cohort, patients=cohort.patients.assign(site=site))).set_index("characteristic")
    visits = cohort.visit_table()
    first = visits.drop_duplicates("patient_id")
    assert table.loc["Part III at the first visit (points)", "median"] == first["updrs_3"].median()
    assert table.loc["Visits with Part IV missing", "share"] == visits["updrs_4"].isna().mean()
    assert table.loc["Patients with site = north", "count"] == 45
    assert not table.index.str.contains("rare").any()


def test_target_counts_match_the_metrics_whatever_the_repeats(evaluation):
    twice = pd.concat([evaluation.predictions, evaluation.predictions.assign(repeat=2)])
    counts = target_counts(twice, USUAL).set_index(["outcome", "horizon"])["forecasts"]
    assert (
        counts["updrs_3", 12]
        == evaluation.metrics.set_index(["model", "outcome", "horizon"])["n"].to_dict()["last", "updrs_3", "12"]
    )


def test_a_report_never_overwrites_its_input(evaluation, ridge, tmp_path):
    source = tmp_path / "characteristics.csv"
    source.write_text("mine")
    read = replace(evaluation.cohort, files=(source,))
    with pytest.raises(InputError, match="is an input"):
        replace(evaluation, cohort=read).save(tmp_path)
    with pytest.raises(InputError, match="is an input"):
        patient_report(ridge, read).save(source)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_unknown_chart_format_is_refused_before_the_work(tmp_path):
    with pytest.raises(InputError, match="Give svg or png"):
        check_destination(tmp_path, "pdf")


def picker_of(page):
    return page.sections[0].blocks[-1]


def test_the_saved_chart_is_of_the_chosen_patient_under_a_safe_name(cohort, ridge, markup, tmp_path):
    forecasts = ridge.forecast(cohort)
    page = patient_report(ridge, cohort, patient=markup)
    _, picture = page.save(tmp_path / "patients.html", "png")
    assert picture == tmp_path / "patient-_script_b_x.png" and picture.read_bytes().startswith(b"\x89PNG")
    fan = pd.DataFrame(specification(picker_of(page).outlook.chart.chart)["datasets"]["fan"]).query("horizon > 0")
    own = forecasts[forecasts["patient_id"] == markup]
    assert np.allclose(fan[["mean", "lower", "upper"]], own[["mean", "lower", "upper"]], atol=0.051)
    assert (fan["lower"] <= fan["inner_lower"]).all() and (fan["inner_upper"] <= fan["upper"]).all()


def test_an_unknown_patient_is_refused_with_the_nearest_id(cohort, ridge):
    with pytest.raises(InputError, match=r"no patient 's4-0017'.*'S4-0017'"):
        patient_report(ridge, cohort, patient="s4-0017")


def test_a_fan_opens_only_from_a_score_of_the_last_visit_and_cautions_are_passed_on(cohort, ridge):
    one = cohort.select(np.arange(len(cohort.patients)) == 1)
    scores = np.nan_to_num(one.visits.scores)
    scores[-1, 0] = scores[:, 3] = np.nan
    one = replace(one, visits=replace(one.visits, scores=scores))
    data = picker_of(patient_report(ridge, one, [12, 200])).data
    fan = pd.DataFrame(data["tables"]["fan"]["columns"])
    assert fan.query("horizon == 0")["mean"].notna().tolist()[:4] == [False, True, True, False]
    assert "Part IV: no observed score." in data["notes"][0]
    assert "200 months ahead: horizon outside the training range; later than any" in data["notes"][0]


def test_a_patient_without_a_score_does_not_count_as_stable(cohort, ridge):
    scores = np.where(
        cohort.visits.patient[:, None] < 10, cohort.visits.scores * [1, 1, np.nan, 1], cohort.visits.scores
    )
    unscored = replace(cohort, visits=replace(cohort.visits, scores=scores))
    verdict = patient_report(ridge, unscored).verdict
    assert "of 80 patients" in verdict and "For 10 patients there is no Part III score" in verdict
    alone = unscored.select(np.arange(90) < 10)
    assert "of 10 patients, Part I is" in patient_report(ridge, alone).verdict


def test_a_simulated_model_marks_the_page_of_real_patients(cohort, ridge):
    real = replace(cohort, patients=cohort.covariates)
    page = patient_report(ridge, real)
    assert page.simulated and "fitted on simulated patients" in page.sections[0].blocks[0].text


def test_the_patient_view_takes_about_two_kilobytes_a_patient(ridge):
    many = simulate_cohort(1000, analytes=0).cohort
    data = picker_of(patient_report(ridge, many)).data
    assert len(json.dumps(data, separators=(",", ":"))) < 2200 * 1000
