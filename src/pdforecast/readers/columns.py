"""What a column holds, judged by its name. This is its role, named as in the plain format."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeAlias

from pdforecast.data.batches import BATCH, BATCH_COLUMNS, PLATE
from pdforecast.data.batches import SITE as SITE
from pdforecast.data.cohort import DBS, LEDD
from pdforecast.data.scales import HOEHN_YAHR, KNOWN, MOCA, PIGD, SCHWAB_ENGLAND, TREMOR
from pdforecast.data.visits import DATE as DATE
from pdforecast.data.visits import on_column
from pdforecast.readers.events import MONTHS_IN, visits_named_in
from pdforecast.readers.items import MOTOR_OFF, MOTOR_ON, PATIENT_HALF, RATER_HALF, RATINGS, SECTIONS, item_named
from pdforecast.readers.names import key, snake

PATIENT, MONTH, EVENT, STATE = "patient_id", "visit_month", "event", "state"
ELAPSED = {f"visit_{unit}": months for unit, months in MONTHS_IN.items()}
"""Months in a unit of each column that counts time."""
TIMES = (*ELAPSED, DATE, EVENT)
DATES = (DATE, "birth_date", "diagnosis_date")
LASTING = ("sex", "education", "birth_date", "diagnosis_date", *BATCH_COLUMNS)
"""What is the same whenever it was written down."""
SCORES = frozenset({*SECTIONS, *RATINGS})

Mapped: TypeAlias = Mapping[str, str]
"""The user's own column name for a role. An empty name switches the role off."""


def _elapsed(unit: str) -> str:
    ways = "visit_{0}s study_{0} {0}s_since_baseline {0}s_from_baseline {0}s_since_bl time_{0}s"
    return f"{ways} time_in_{{0}}s follow_up_{{0}}s follow_up_{{0}} {{0}}s {{0}}".format(unit)


def _in_state(spellings: str, state: str) -> str:
    return " ".join(f"{spelling}_{state}" for spelling in spellings.split())


_STAGES = (
    "nhy hoehn_yahr hoehn_and_yahr hoehn_yahr_stage hoehn_and_yahr_stage modified_hoehn_and_yahr h_and_y hy_stage hy "
    "modified_hy mhy hy_score hoehn_and_yahr_score"
)
# The role's own name comes first, and then these in order, when a table has several.
_SPELLINGS = {
    PATIENT: "usubjid patno participant_id subject_id subjid patient participant subject record_id "
    "patient_no patient_number patient_code subject_number participant_number pat_id pt_id pid id study_id "
    "mrn medical_record_number",
    MONTH: _elapsed("month"),
    "visit_day": _elapsed("day"),
    "visit_week": _elapsed("week"),
    "visit_year": _elapsed("year"),
    DATE: "infodt qsdtc date_of_visit exam_date assessment_date sample_date collection_date date",
    EVENT: "event_id redcap_event_name event_name clinical_event visit_name visit timepoint time visit_no visit_number",
    STATE: "upd23b_clinical_state_on_medication pdstate medication_state med_state clinical_state "
    "motor_state on_off on_off_state on_or_off upd23b",
    "pd_treatment": "pdtrtmnt upd23a_medication_for_pd upd23a on_pd_medication",
    RATER_HALF: "np1rtot mds_updrs_part_i_sub_score",
    PATIENT_HALF: "np1ptot mds_updrs_part_i_pat_quest_sub_score",
    "updrs_1": "np1tot",
    "updrs_2": "np2ptot np2tot",
    "updrs_3": "np3tot",
    "updrs_4": "np4tot",
    MOTOR_ON: "np3tot_on",
    MOTOR_OFF: "np3tot_off",
    LEDD: "total_ledd ledd_total ledd_mg ledd_mg_day led total_led "
    "levodopa_equivalent_daily_dose levodopa_equivalent_dose",
    DBS: "dbsyn dbs_status deep_brain_stimulation",
    MOCA: "mcatot moca_total moca_tot moca_30 moca_score moca_total_score montreal_cognitive_assessment",
    HOEHN_YAHR: f"code_upd2hy_hoehn_and_yahr_stage upd2hy_hoehn_and_yahr_stage upd2hy {_STAGES} "
    + _in_state(_STAGES, "off"),
    on_column(HOEHN_YAHR): _in_state(_STAGES, "on"),
    SCHWAB_ENGLAND: "mseadlg mod_schwab_england_pct_adl_score schwab_and_england modified_schwab_and_england "
    "schwab_england_adl schwab_and_england_adl schwab_england_score schwab se_adl seadl",
    TREMOR: "tremor_score tremor_subscore tremor_off tremor_score_off",
    on_column(TREMOR): "tremor_score_on",
    PIGD: "pigd_score pigd_subscore pigd_off pigd_score_off",
    on_column(PIGD): "pigd_score_on",
    "age": "age_at_baseline baseline_age age_bl enroll_age age_at_enrolment age_at_enrollment age_years age_at_visit",
    "sex": "gender",
    "education": "educyrs education_years years_of_education education_level_years educ",
    "disease_duration": "duration_yrs disease_duration_years years_since_diagnosis pd_duration",
    "diagnosis": "diagnosis_at_baseline baseline_diagnosis cohort_definition enroll_cat "
    "case_control_other_at_baseline dx",
    "birth_date": "birthdt brthdtc date_of_birth dob birth_year year_of_birth",
    "diagnosis_date": "pddxdt date_of_diagnosis",
    "sample": "sample_id sample_name run raw_file file_name file experiment",
    SITE: "site_id site_no site_number site_code site_name study_site clinical_site centre center centre_id center_id "
    "study_centre study_center cno redcap_data_access_group hospital clinic",
    PLATE: "plate_id plate_no plate_number plate_name assay_plate",
    BATCH: "batch_id batch_no batch_number batch_name assay_batch ms_batch run_batch",
    "tissue": "specimen biofluid fluid sample_matrix",
    "analyte": "analyte_name biomarker",
    "peptide": "peptide_sequence",
    "protein": "uniprot uniprot_id protein_id",
    "value": "peptide_abundance npx abundance intensity concentration expression protein_abundance",
    "kind": "",
    "scale": "",
}
ROLES = (*_SPELLINGS, *sorted(RATINGS))
_KNOWN = {
    key(spelling): (role, rank)
    for role, spellings in _SPELLINGS.items()
    for rank, spelling in enumerate([role, *spellings.split()])
}
_LOOSE = 100  # the rank of a name that only fits a pattern

_UNIT = re.compile(
    r"[(\[]\s*(points?|pts|mg(?:/d|/day)?|%|/\s*30|y/n|yes/no|years?|yrs|0/1|[01]\s*[-–]\s*\d+|m/f|on/off|[dmy/.-]{8,10})\s*[)\]]",
    re.I,
)
_MEDICATION = "(?:meds?|medication|state)?"
_FILLER = "(?:total|tot|score|summary|sum|motor|meds?|medication|state)*"
_PART = re.compile(
    rf"(?:(?:{_MEDICATION}(on|off){_MEDICATION})?(?:mds)?updrs(?:part|pt|p)?|(?:mds)?part)(iv|i{{1,3}}|[1-4]){_FILLER}(on|off)?{_FILLER}"
)
_SUM = re.compile(r"i\s*[+&/,–-]\s*i", re.I)  # without its sign, I+II would be III
_NUMERALS = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
_VISIT_DATE = re.compile(r"(?=.*(visit|exam|assess|updrs))(?!.*(next|last|first|base|enrol|prev|entry)).*(date|dt$)")
_STATE_QUESTION = re.compile(r".*onoroff(state)?|.*patientsclinicalstate.*|(mds)?updrs(part)?(3|iii)?(med)?state")
_PLATFORM = re.compile(r"oid\d{5}|olinkid|proteingroup|(majority)?proteinids|qstestcd|test(name|value)")


@lru_cache(maxsize=4096)
def role_of(name: str) -> tuple[str, int] | None:
    """The role that a name suggests, and its rank among the names for that role. Lower is surer."""
    bare = _UNIT.sub("", unicodedata.normalize("NFKC", name))
    if item := item_named(snake(bare)):
        return item, 0 if snake(bare).startswith("code_") else 1
    if known := _KNOWN.get(key(name)) or _KNOWN.get(key(bare)):
        return known
    if _STATE_QUESTION.fullmatch(key(bare)):
        return STATE, _LOOSE
    if (part := _PART.fullmatch(key(bare))) and not _SUM.search(bare):
        state = part[1] or part[3]
        role = f"updrs_{_NUMERALS.get(part[2], part[2])}" + (f"_{state}" if state else "")
        return (role, _LOOSE) if role in SECTIONS else None
    if _VISIT_DATE.match(key(bare)):
        return DATE, _LOOSE
    return (DATE, _LOOSE + 1) if key(bare) in ("mocadate", "dateofmoca") else None


def role_for(name: str, mapped: Mapped) -> str | None:
    """The role that the user gave a name, or else the one that it suggests."""
    chosen = (role for role, own in mapped.items() if own and key(own) == key(name))
    return next(chosen, None) or (role_of(name) or (None,))[0]


def meaning(name: str) -> str | None:
    """The same for names that mean the same at any visit, and None for a name that no format uses."""
    role = role_of(name) or next(filter(None, (role_of(measure) for measure, _ in visits_named_in(name))), None)
    return role[0] if role else key(name) if _PLATFORM.fullmatch(key(name)) else None


def is_row_number(name: str) -> bool:
    """Whether this is a name that pandas, R or a blank header gives to a column of row numbers."""
    return bool(re.fullmatch(r"unnamed\d*|column\d+|x1?|1|index|(index)?level\d|row(names?|number|id)?", key(name)))


def is_score(role: str | None) -> bool:
    """Of the MDS-UPDRS, another known scale, or an outcome that the user has declared."""
    return role is not None and (role in SCORES or role in KNOWN or role not in ROLES)
