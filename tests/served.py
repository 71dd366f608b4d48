"""The app as a user starts it, and requests to it."""

import json
import os
import subprocess
import sys
import time
import uuid
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

PATIENCE = 60  # seconds


class Served:
    """Its temporary files go into `folder`, and what it says into `log`."""

    def __init__(self, home, port=0):
        self.folder, self.log = home / "temporary", home / "log"
        self.folder.mkdir()
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "pdforecast", "app", "--no-browser", "--port", str(port)],
                env=os.environ | {"TMPDIR": str(self.folder)},
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                start_new_session=True,
            )
        self.address = self.process.stdout.readline().strip()
        assert self.address, self.log.read_text()
        self.port, self.token = urlsplit(self.address).port, self.address.partition("token=")[2]

    def stop(self):
        """Gives all that it printed after its address."""
        self.process.terminate()
        return self.process.communicate(timeout=PATIENCE)[0] + self.log.read_text()

    def request(self, method, path, body=None, headers=None, cookie=True):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        own = {"Cookie": f"pdforecast-{self.port}={self.token}"} if cookie else {}
        connection.request(method, path, body, own | (headers or {}))
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response


class Tab:
    """What the page's scripts do."""

    def __init__(self, served):
        self.served, self.path = served, f"/tabs/{uuid.uuid4()}/"

    def request(self, method, path, body=None, headers=None):
        return self.served.request(method, self.path + path, body, headers)

    def ask(self, method, path, body=None):
        return json.loads(self.request(method, path, None if body is None else json.dumps(body)).body)

    def upload(self, name, content, path="files"):
        body = content.encode() if isinstance(content, str) else content
        return json.loads(self.request("POST", path, body, {"X-File-Name": quote(name)}).body)

    def read(self, **options):
        self.ask("POST", "reading", options)
        return until(lambda: (job := self.ask("GET", "holdings")["reading"])["status"] != "running" and job)

    def start(self, task, **options):
        return self.ask("POST", "jobs", {"task": task, "options": options, "reading": {}})

    def last_job(self):
        return self.ask("GET", "holdings")["jobs"][-1]

    def run(self, task, **options):
        self.start(task, **options)
        return until(lambda: (job := self.last_job())["status"] != "running" and job)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result
