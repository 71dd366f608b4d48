"""What the page asks about one patient."""

from pathlib import PurePosixPath
from typing import Any

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from pdforecast.app import uploads
from pdforecast.app.labels import AS_LAST, VALUES
from pdforecast.app.site import site_of, tab_of
from pdforecast.errors import InputError
from pdforecast.forecasting.options import HORIZONS
from pdforecast.prose import listing

_SCHEDULES = (HORIZONS, (3, 6, 12), (12, 24, 36), (12, 36, 60))


def choices() -> dict[str, Any]:
    """For the page's template."""
    schedules = [[f"{months:g}" for months in horizons] for horizons in _SCHEDULES]
    return {
        "horizons": {",".join(each): listing(each) for each in schedules},
        "states": {AS_LAST: "as at the last visit", **{name: VALUES["state"][name] for name in ("off", "on")}},
        "orders": VALUES["date_order"],
    }


async def add_model(request: Request) -> Response:
    tab = tab_of(request)
    file = await uploads.receive_file(request, tab.new_path(), uploads.MOST_MODEL_BYTES)
    try:
        await site_of(request).compute("patient.models:open_model", file)
    except InputError:
        file.path.unlink()
        raise
    name = f"{uploads.safe_name(file.name.stem)}.zip"
    name = uploads.unused_name(name, [model.name.name for model in tab.models.values()])
    tab.uploaded_models[file.path.name] = file._replace(name=PurePosixPath(name))
    return JSONResponse({"key": file.path.name})


async def describe_model(request: Request) -> Response:
    model = tab_of(request).model(request.path_params["key"])
    return JSONResponse(await site_of(request).compute("patient.models:describe_model", model))


async def prepare_chart(request: Request) -> Response:
    return JSONResponse(await _with_typed(request, "patient.forecast:empty_frame"))


async def forecast(request: Request) -> Response:
    return JSONResponse(await _with_typed(request, "patient.forecast:forecast"))


async def download(request: Request) -> Response:
    return Response(await _with_typed(request, "patient.forecast:visits_csv"), media_type="text/csv")


async def _with_typed(request: Request, function: str) -> Any:
    typed = await uploads.receive_json(request)
    return await site_of(request).compute(function, tab_of(request).model(typed["model"]), typed)


async def read_table(request: Request) -> Response:
    """A file, or pasted text."""
    tab = tab_of(request)
    model = tab.model(request.path_params["key"])
    file = await uploads.receive_file(request, tab.new_path(), uploads.MOST_TYPED_BYTES)
    try:
        return JSONResponse(await site_of(request).compute("patient.pasting:read_pasted", model, file))
    finally:
        file.path.unlink()


ROUTES = [
    Route("/models", add_model, methods=["POST"]),
    Route("/models/{key}", describe_model),
    Route("/models/{key}/table", read_table, methods=["POST"]),
    Route("/patient/frame", prepare_chart, methods=["POST"]),
    Route("/patient/forecast", forecast, methods=["POST"]),
    Route("/patient/visits", download, methods=["POST"]),
]
