"""The guards, and what the server does with files and jobs."""

import json
import os
import signal
import stat
from contextlib import suppress

import psutil
import pytest
from served import Served, Tab, until

from pdforecast.app.cohort.commands import TASKS, option_words
from pdforecast.app.cohort.plans import arrange, plan_task
from pdforecast.app.uploads import MOST_BYTES, MOST_TYPED_BYTES, Stored, safe_name
from pdforecast.errors import InputError

SMALL = "patient_id,visit_month,updrs_3\nA,0,20\nA,12,24\n"


def test_it_listens_on_the_loopback_alone_and_keeps_a_private_folder(served):
    sockets = psutil.Process(served.process.pid).net_connections()
    assert [each.laddr for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", served.port)]
    assert served.address == f"http://127.0.0.1:{served.port}/?token={served.token}" and len(served.token) >= 32
    (folder,) = served.folder.glob("pdforecast-*")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


@pytest.mark.parametrize("path", ["/", "/app/main.js", "/vega.js", "/tabs/a/holdings", "/nowhere"])
def test_every_request_needs_the_token(served, path):
    wrong = {"Cookie": f"pdforecast-{served.port}={served.token[:-1]}"}
    for query, headers in [("", {}), ("?token=", {}), ("?token=%C3%A9", {}), ("", wrong)]:
        response = served.request("GET", path + query, headers=headers, cookie=False)
        assert response.status == 403 and "Set-Cookie" not in response.headers


def test_the_address_sets_a_cookie_and_the_page_may_load_nothing_from_elsewhere(served):
    response = served.request("GET", f"/?token={served.token}", cookie=False)
    cookie, *attributes = response.headers["Set-Cookie"].split("; ")
    assert cookie == f"pdforecast-{served.port}={served.token}" and {"HttpOnly", "SameSite=Strict"} <= {*attributes}
    policy = dict(rule.split(" ", 1) for rule in response.headers["Content-Security-Policy"].split("; "))
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert policy["script-src"] == policy["connect-src"] == "'self'"
    assert response.headers["Cache-Control"] == "no-store"


def test_a_foreign_host_or_origin_is_refused_even_with_the_token(served):
    def status(**headers):
        return served.request("PUT", "/tabs/a/draft", "{}", headers).status

    assert status(Origin=f"http://127.0.0.1:{served.port}") == status(Host=f"localhost:{served.port}") == 200
    for host in (f"example.org:{served.port}", f"127.0.0.1.example.org:{served.port}", "127.0.0.1:1"):
        assert status(Host=host) == 403
    for origin in ("http://example.org", "http://127.0.0.1:1", "null"):
        assert status(Origin=origin) == 403


def test_too_much_is_refused_whether_or_not_its_size_is_stated(served, tab):
    stated = tab.request("POST", "files", headers={"Content-Length": str(MOST_BYTES + 1)})
    assert stated.status == 413 and b"2 GB" in stated.body
    before = {path for path in served.folder.rglob("*") if path.is_file()}
    unstated = tab.request("POST", "models/starter/table", iter([b"\n" * MOST_TYPED_BYTES, b"\n"]))
    assert unstated.status == 413
    assert {path for path in served.folder.rglob("*") if path.is_file()} <= before


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("PPMI/Motor/MDS-UPDRS Part III (2).csv", "PPMI/Motor/MDS-UPDRS Part III (2).csv"),
        ("../../visits.csv", "visits.csv"),
        ("/home/visits.csv", "home/visits.csv"),
        ("C:\\data\\..\\visits.csv", "C_/data/visits.csv"),
        ("~/visits.csv", "_/visits.csv"),
        ("--force", "_-force"),
        ("a\0b\n.csv", "ab .csv"),
        ("..", "file"),
        ("é" * 300 + ".csv", "é" * 98 + ".csv"),
    ],
)
def test_a_name_stays_inside_its_folder(given, kept):
    assert str(safe_name(given)) == kept


def test_an_upload_does_not_choose_its_path(served, tab):
    tab.upload("../../../../climbed.csv", SMALL)
    assert tab.read()["status"] == "done"
    assert not list(served.folder.parent.rglob("climbed.csv"))


def test_a_form_passes_on_only_its_own_options(tab):
    tab.upload("visits.csv", SMALL)
    assert "Choose from none" in tab.ask("POST", "reading", {"assays": "elsewhere.csv"})["problem"]
    assert "Choose from ensemble" in tab.start("trial", model="elsewhere.zip")["problem"]
    assert option_words(TASKS["fit"].fields, {"output": "elsewhere.zip", "model": "ridge"}) == ["--model", "ridge"]


def test_a_number_in_a_form_may_have_a_decimal_comma_or_be_a_percentage():
    offered = TASKS["trial"].fields
    assert option_words(offered, {"slowing": "25 %", "power": "0,9"}) == ["--slowing", "0.25", "--power", "0.9"]
    with pytest.raises(InputError, match=r"Power is 'high'. Give a number such as 0\.8"):
        option_words(offered, {"power": "high"})


def test_a_tab_reaches_nothing_of_another(served, tab):
    tab.upload("visits.csv", SMALL)
    job, other = tab.run("adapt", saved_model="starter"), Tab(served)
    assert job["status"] == "failed" and "patient" in job["error"]["problem"]
    assert other.ask("GET", "holdings")["files"] == other.ask("GET", "holdings")["jobs"] == []
    assert "no longer here" in other.ask("DELETE", f"jobs/{job['key']}")["problem"]
    assert tab.last_job()["key"] == job["key"]


def test_an_earlier_draft_does_not_replace_a_later_one(tab):
    for revision in (2, 1):
        tab.ask("PUT", "draft", {"revision": revision})
    assert tab.ask("GET", "")["draft"] == {"revision": 2}


def test_a_file_that_is_no_model_is_refused_under_its_own_name(tab):
    assert tab.upload("notes.zip", SMALL, "models")["problem"].startswith("notes.zip is damaged or is not a model")
    assert [model["name"] for model in tab.ask("GET", "holdings")["models"]] == ["starter"]


def test_a_fault_is_reported_to_the_page_and_not_to_the_terminal(served, tab):
    response = tab.request("POST", "patient/frame", json.dumps({"model": "starter", "horizons": "Jane Doe"}))
    assert response.status == 500 and "pdforecast failed" in json.loads(response.body)["problem"]
    assert tab.request("GET", "holdings").status == 200 and len(served.log.read_text().splitlines()) == 1


def test_several_files_become_one_folder_and_no_name_is_used_twice(tmp_path):
    def stored(*names):
        return [Stored(safe_name(name), tmp_path / str(number)) for number, name in enumerate(names)]

    data, inputs = arrange(stored("site/visits.csv", "samples.csv"))
    assert (data, sorted(map(str, inputs))) == ("data", ["data/samples.csv", "data/visits.csv"])
    with pytest.raises(InputError, match="Two files are named visits"):
        arrange(stored("a/visits.csv", "b/visits.csv"))
    cohort, model = stored("my data.zip", "my data.zip")
    plan = plan_task("adapt", [cohort], model, [], ["adapted.zip"])
    assert plan.command == "pdforecast adapt 'my data-2.zip' 'my data.zip' -o adapt-results/adapted-2.zip"
    plan = plan_task("evaluate", [cohort], "starter", [], [])
    assert plan.command == "pdforecast evaluate 'my data.zip' --fitted starter -o evaluate-results"


@pytest.mark.parametrize("name", TASKS)
def test_each_form_fills_in_options_that_its_command_has(cli, tmp_path, monkeypatch, name):
    """The command gets as far as missing its data."""
    monkeypatch.chdir(tmp_path)
    given = {field.name: next(iter(field.choices or []), field.default) for field in TASKS[name].fields}
    given |= {"baseline": "second", "visits": "6,12"}  # whose defaults are described, and are no value
    model = None if TASKS[name].model_flag or "saved_model" not in given else "starter"
    absent = Stored(safe_name("absent.csv"), tmp_path)
    plan = plan_task(name, [absent], model, option_words(TASKS[name].fields, given), [])
    assert "absent.csv does not exist" in cli(*plan.arguments)[2]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_a_busy_port_gets_another_and_ctrl_c_ends_a_running_job_and_leaves_nothing(served, visits, tmp_path):
    (deep := tmp_path / ("long " * 20)).mkdir()  # too long for a socket's path
    second = Served(deep, served.port)
    try:
        assert second.port != served.port and second.token != served.token
        tab = Tab(second)
        tab.upload("visits.csv", visits.to_csv(index=False))
        tab.start("evaluate")
        until(lambda: "progress" in tab.last_job())
        children = psutil.Process(second.process.pid).children(recursive=True)
        os.killpg(second.process.pid, signal.SIGINT)
        assert second.process.wait(10) == 0
    finally:
        said = second.stop()
    assert said.startswith(f"Port {served.port} is in use") and len(said.splitlines()) == 2
    assert children and until(lambda: not any(map(is_alive, children)))
    assert list(second.folder.iterdir()) == []
