"""Starting the server, and leaving nothing behind when it stops."""

import secrets
import signal
import socket
import sys
import tempfile
import threading
import webbrowser
from contextlib import closing
from pathlib import Path

import uvicorn

from pdforecast.app.cohort.commands import CommandLine
from pdforecast.app.guard import LOOPBACK, Guard
from pdforecast.app.routes import application
from pdforecast.app.site import Site
from pdforecast.errors import InputError


def serve(command_line: CommandLine, port: int, browser: bool) -> None:
    """Until Ctrl-C, or until the terminal closes."""
    with (
        listen(port) as listener,
        tempfile.TemporaryDirectory(prefix="pdforecast-app-") as folder,  # only its owner can open it
        closing(Site(Path(folder), command_line)) as site,
    ):
        guard = Guard(application(site), secrets.token_urlsafe(32), listener.getsockname()[1])
        # Nothing is logged, since even a traceback could quote a patient's data.
        server = uvicorn.Server(
            uvicorn.Config(
                guard, log_config=None, log_level="critical", lifespan="off", ws="none", timeout_graceful_shutdown=1
            )
        )
        _stop_on_signals(server)
        _announce(guard.address, browser)
        server.run([listener])


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        if not port:
            raise InputError(f"Cannot listen on {LOOPBACK}: {error.strerror}. Check the firewall.") from error
    print(f"Port {port} is in use or not allowed, so another is taken.", file=sys.stderr)
    return listen(0)


def _stop_on_signals(server: uvicorn.Server) -> None:
    """These outlast the server, so that a second Ctrl-C cannot cut the removal of the folder short."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: setattr(server, "should_exit", True))


def _announce(address: str, browser: bool) -> None:
    print(address, flush=True)
    print("Open that address in a browser. Ctrl-C here stops the app, and removes all that it holds.", file=sys.stderr)
    if browser:
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
