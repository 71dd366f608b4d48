"""The page, its assets, and what both of its halves ask for."""

import mimetypes
from importlib.metadata import version
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from pdforecast.app import uploads
from pdforecast.app.cohort import routes as cohort
from pdforecast.app.cohort.commands import forms
from pdforecast.app.patient import routes as patient
from pdforecast.app.questions import explain
from pdforecast.app.site import Site, site_of, tab_of
from pdforecast.errors import InputError
from pdforecast.pages import resources

ASSETS = Path(__file__).with_name("assets")


def application(site: Site) -> Starlette:
    mimetypes.add_type("text/javascript", ".js")  # Windows may call it plain text, which no browser would run
    of_tab = [
        Route("/", recall),
        Route("/draft", remember, methods=["PUT"]),
        *patient.ROUTES,
        *cohort.ROUTES,
    ]
    routes = [
        Route("/", page),
        Route("/vega.js", vega),
        Mount("/app", StaticFiles(directory=ASSETS)),
        Mount("/pages", StaticFiles(directory=resources.ASSETS)),
        Mount("/tabs/{tab}", routes=of_tab),
    ]
    app = Starlette(routes=routes, exception_handlers={InputError: failure, Exception: failure})
    app.state.site = site
    return app


async def failure(_: Request, error: Exception) -> Response:
    status = 413 if isinstance(error, uploads.TooLarge) else 422 if isinstance(error, InputError) else 500
    return JSONResponse(explain(error), status)


async def page(request: Request) -> Response:
    limits = {"bytes": uploads.MOST_BYTES, "size": uploads.spell_size(uploads.MOST_BYTES), "files": uploads.MOST_FILES}
    template = resources.environment(ASSETS).get_template("index.html")
    return HTMLResponse(
        template.render(
            version=version("pdforecast"),
            limits=limits,
            forms=forms(site_of(request).command_line),
            patient=patient.choices(),
        )
    )


async def vega(_: Request) -> Response:
    return Response(await run_in_threadpool(resources.vega_bundle), media_type="text/javascript")


async def recall(request: Request) -> Response:
    tab = tab_of(request)
    return JSONResponse({"draft": tab.draft, "holdings": cohort.holdings(tab)})


async def remember(request: Request) -> Response:
    """The last save before a reload may overtake an earlier one."""
    tab, draft = tab_of(request), await uploads.receive_json(request)
    tab.draft = max(tab.draft, draft, key=lambda each: each.get("revision", 0))
    return JSONResponse({})
