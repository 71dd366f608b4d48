"""Files in, jobs started and stopped, results out. Each change answers with all that the tab now holds."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from pdforecast.app import uploads
from pdforecast.app.cohort.commands import SAVED_MODEL, TASKS, option_words, reading_fields
from pdforecast.app.cohort.jobs import DONE, RUNNING, Job
from pdforecast.app.cohort.plans import plan_reading, plan_task
from pdforecast.app.site import site_of, tab_of
from pdforecast.app.tab import Tab, find
from pdforecast.errors import InputError
from pdforecast.forecasting.options import STARTER

# A report carries a policy of its own, which allows its own scripts and no request. Only the app may frame it.
_REPORT_HEADERS = {"Content-Security-Policy": "frame-ancestors 'self'"}


def holdings(tab: Tab) -> dict[str, Any]:
    models = {key: model.name.name for key, model in tab.models.items()}
    return {
        "files": [{"key": key, "name": str(file.name), "size": file.size} for key, file in tab.files.items()],
        "models": [{"key": key, "name": name} for key, name in ({STARTER: STARTER} | models).items()],
        "reading": tab.reading and _reading(tab.reading),
        "jobs": [_task(key, job) for key, job in tab.jobs.items()],
    }


def _job(key: str, job: Job) -> dict[str, Any]:
    status = job.status  # before the report, which is complete once this has changed
    return job.report | {"key": key, "status": status, "seconds": round(job.seconds), "data": job.plan.data}


def _reading(job: Job) -> dict[str, Any]:
    about = _job(job.folder.name, job)
    return about | {"preview": json.loads(about.pop("printed"))} if about["status"] == DONE else about


def _task(key: str, job: Job) -> dict[str, Any]:
    return _job(key, job) | {
        "title": TASKS[job.plan.arguments[0]].title,
        "command": job.plan.command,
        "results": job.plan.results,
        "outputs": list(job.outputs),
        "model": bool(job.model),
    }


async def held(request: Request) -> Response:
    return JSONResponse(holdings(tab_of(request)))


async def add_file(request: Request) -> Response:
    tab = tab_of(request)
    if len(tab.files) >= uploads.MOST_FILES:
        raise uploads.TooLarge(f"That is over the limit of {uploads.MOST_FILES:,} files. Keep the tables, or zip them.")
    used = sum(file.size for file in tab.files.values())
    tab.add_file(await uploads.receive_file(request, tab.new_path(), uploads.MOST_BYTES, used))
    return JSONResponse({})


async def add_example(request: Request) -> Response:
    tab = tab_of(request)
    files = await site_of(request).compute("cohort.example:example_files", tab.new_path())
    tab.remove_files(list(tab.files))
    for file in files:
        tab.add_file(file._replace(path=file.path.rename(tab.new_path())))
    return await held(request)


async def remove_files(request: Request) -> Response:
    tab, key = tab_of(request), request.path_params.get("key")
    tab.remove_files([each for each in tab.files if key in (None, each)])
    return await held(request)


async def read(request: Request) -> Response:
    tab, command_line, given = tab_of(request), site_of(request).command_line, await uploads.receive_json(request)
    plan = plan_reading(tab.files.values(), option_words(reading_fields(command_line), given))
    tab.forget_reading()
    tab.reading = Job(command_line.run, plan, tab.new_path())
    return await held(request)


async def start(request: Request) -> Response:
    tab, command_line, given = tab_of(request), site_of(request).command_line, await uploads.receive_json(request)
    if any(job.status == RUNNING for job in tab.jobs.values()):
        raise InputError("A job is running. Wait for it, or cancel it.")
    task, key = find(TASKS, given["task"], "task"), given["options"].get(SAVED_MODEL)
    options = option_words(task.fields, given["options"]) + option_words(reading_fields(command_line), given["reading"])
    model, names = key and (tab.model(key) or STARTER), [each.name.name for each in tab.models.values()]
    job = Job(command_line.run, plan_task(given["task"], tab.files.values(), model, options, names), tab.new_path())
    tab.add_job(job)
    return await held(request)


def _job_of(request: Request) -> Job:
    tab = tab_of(request)
    return find(
        tab.jobs | ({tab.reading.folder.name: tab.reading} if tab.reading else {}), request.path_params["key"], "job"
    )


async def cancel(request: Request) -> Response:
    _job_of(request).cancel()
    return await held(request)


async def discard(request: Request) -> Response:
    _job_of(request).discard()
    tab_of(request).jobs.pop(request.path_params["key"], None)
    return await held(request)


async def output(request: Request) -> Response:
    path = find(_job_of(request).outputs, request.path_params["name"], "file")
    return FileResponse(path, headers=_REPORT_HEADERS if path.suffix == ".html" else None)


async def all_outputs(request: Request) -> Response:
    return Response(await run_in_threadpool(_zipped, _job_of(request).outputs), media_type="application/zip")


def _zipped(files: dict[str, Path]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, path in files.items():
            archive.write(path, name)
    return packed.getvalue()


ROUTES = [
    Route("/holdings", held),
    Route("/files", add_file, methods=["POST"]),
    Route("/files", remove_files, methods=["DELETE"]),
    Route("/files/example", add_example, methods=["POST"]),
    Route("/files/{key}", remove_files, methods=["DELETE"]),
    Route("/reading", read, methods=["POST"]),
    Route("/jobs", start, methods=["POST"]),
    Route("/jobs/{key}", discard, methods=["DELETE"]),
    Route("/jobs/{key}/cancel", cancel, methods=["POST"]),
    Route("/jobs/{key}/outputs", all_outputs),
    Route("/jobs/{key}/outputs/{name}", output),
]
