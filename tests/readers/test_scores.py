"""Items to totals, and examinations to visits."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from readers.downloads import CDISC_ITEMS, PPMI_ITEMS

from pdforecast.errors import InputError
from pdforecast.readers import read_cohort
from pdforecast.readers.columns import role_of

NAN = np.nan
HANDS_ON = ["UPD2303A", "UPD2303B", "UPD2303C", "UPD2303D", "UPD2303E", "UPD2312"]


def scores(cells, **options):
    return read_cohort(pd.DataFrame([{"id": 1, "month": 0, **cells}]), **options).visits.scores[0]


@given(st.integers(0, 3), st.data())
def test_prorating_follows_the_published_limits(part, data):
    names = CDISC_ITEMS[part]
    ratings = {name: data.draw(st.integers(0, 4)) for name in names}
    missing = data.draw(st.sets(st.sampled_from(names), max_size=8))
    rated = [rating for name, rating in ratings.items() if name not in missing]
    allowed = len(missing) <= (1, 2, 7, 0)[part] and len(missing.intersection(HANDS_ON)) <= 3
    blank = data.draw(st.sampled_from([None, "UR", 101]))
    found = scores(ratings | dict.fromkeys(missing, blank) | {f"updrs_{part + 1}": sum(rated)})[part]
    np.testing.assert_allclose(found, np.mean(rated) * len(names) if allowed else NAN)


@pytest.mark.parametrize(
    ("cells", "part", "expected"),
    [
        (dict.fromkeys(CDISC_ITEMS[2], 1) | dict.fromkeys(HANDS_ON), 2, NAN),  # a remote visit
        (dict.fromkeys(CDISC_ITEMS[2][3:], 1), 2, 33),
        (dict.fromkeys(CDISC_ITEMS[2][4:], 1) | {"updrs_1": 1}, 2, NAN),
        (dict.fromkeys(CDISC_ITEMS[2][:5], 1) | {"updrs_3": 40}, 2, 40),
        (dict.fromkeys(CDISC_ITEMS[3]) | {"updrs_4": 0}, 3, NAN),  # a spreadsheet's sum of blanks
        (dict.fromkeys(CDISC_ITEMS[3]) | {"updrs_4": 5}, 3, 5),
        (dict.fromkeys(CDISC_ITEMS[3], "2: Mild") | {"UPD2401": "Severe"}, 3, 14),
        ({"NP1RTOT": 3, "NP1PTOT": 4}, 0, 7),
        ({"NP1RTOT": 3, "NP1PTOT": None, "updrs_1": 3}, 0, NAN),
        (dict.fromkeys(PPMI_ITEMS[0][:6], 1) | {"updrs_2": 3}, 0, NAN),
        (dict.fromkeys(PPMI_ITEMS[0][:6], 1) | {"NP1PTOT": 4}, 0, 10),
        ({name.replace("NP3RIGRL", "PN3RIGRL"): 2 * (name == "NP3RIGRL") for name in PPMI_ITEMS[2]}, 2, 2),
    ],
)
def test_totals(cells, part, expected):
    np.testing.assert_equal(scores(cells)[part], expected)


def test_a_code_for_items_does_not_blank_an_equal_total():
    cells = dict.fromkeys(CDISC_ITEMS[1], 1) | {"UPD2201": 9, "updrs_1": 9, "updrs_3": 99}
    with pytest.raises(InputError, match="UPD2201 is 9, but an item is rated 0 to 4"):
        scores(cells)
    np.testing.assert_equal(scores(cells, missing=[9, 99]), [9, 13, NAN, NAN])


@pytest.mark.parametrize(
    ("name", "role"),
    [
        ("MDS-UPDRS Part IV total score", "updrs_4"),
        ("UPDRS III (0-132)", "updrs_3"),
        ("updrs3_score_on", "updrs_3_on"),
        ("OFF UPDRS-III", "updrs_3_off"),
        ("3.3a Rigidity - neck", "upd2303a"),
        ("mdsupdrs_3_17_lle", "upd2317d"),
        ("updrs3_4_l_off", "upd2304b_off"),
        ("updrs_1_10", "upd2110"),
        ("q1_2", None),
        ("updrs_total", None),
        ("updrs_3_change", None),
        ("mds_updrs_part_iii_complete", None),
        ("NP4OFFPCT", None),
        ("UPD23C1", None),
        ("next_visit_date", None),
    ],
)
def test_column_names(name, role):
    assert (role_of(name) or [None])[0] == role


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        (["4,20,on,", ",30,off,"], [4, 30, "off", 20]),
        (["4,30,,20"], [4, 30, "off", 20]),
        (["4,,,20"], [4, 20, "on", NAN]),
        (["4,20,on,20"], [4, 20, "on", NAN]),
        (["4,20,on,", "4,,off,"], [4, 20, "on", NAN]),
        (["4,20,,", "4,20,on,"], [4, 20, "on", NAN]),
        (["4,20,off,", "4,20,on,"], [4, 20, "off", 20]),
        (["4,20,untreated,20"], [4, 20, "untreated", NAN]),
        (["4,,,", ",20,,", "4,,,"], [4, 20, "", NAN]),
        ([",,off,"], [NAN, NAN, "off", NAN]),
    ],
)
def test_examinations_make_one_visit_in_any_order(rows, expected, read):
    for ordered in (rows, rows[::-1]):
        text = "patient_id,visit_month,updrs_1,updrs_3,state,updrs_3_on\n" + "".join(f"1,0,{row}\n" for row in ordered)
        (visit,) = read(text).visit_table().reindex(columns=["updrs_1", "updrs_3", "state", "updrs_3_on"]).to_numpy()
        np.testing.assert_equal(list(visit), expected)


@pytest.mark.parametrize("rows", [("20,on", "21,on"), ("20,", "21,on"), ("20,", "21,off"), ("20,untreated", "21,on")])
def test_conflicting_examinations_are_never_averaged(rows, read):
    with pytest.raises(InputError, match=r"row 2 and visits.csv row 3: .* both 20 and 21"):
        read("patient_id,visit_month,updrs_3,state\n" + "".join(f"1,0,{row}\n" for row in rows))
