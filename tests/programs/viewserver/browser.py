"""Drives headless Chromium through ChromeDriver."""

import base64
import contextlib
import http.client
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

from kit import PATIENCE

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
FLAGS += ["--disable-background-networking", "--disable-component-update", "--window-size=900,640"]


class Browser:
    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        self.session = "/session"

    def call(self, path, method="POST", **body):
        data = json.dumps(body) if method == "POST" else None
        self.connection.request(method, self.session + path, data)
        response = self.connection.getresponse()
        value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def read(self, expression):
        return self.call("/execute/sync", script=f"return {expression}", args=[])

    def find(self, selector):
        [element] = self.call("/element", using="css selector", value=selector).values()
        return f"/element/{element}"

    def text(self, selector):
        """What a user can read there."""
        return self.call(self.find(selector) + "/text", "GET")

    def click(self, selector):
        self.call(self.find(selector) + "/click")

    def press(self, keys):
        actions = [{"type": kind, "value": key} for key in keys for kind in ["keyDown", "keyUp"]]
        self.call("/actions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def question(self):
        """The text of an open dialog, or None."""
        with contextlib.suppress(AssertionError):
            return self.call("/alert/text", "GET")
        return None

    def devtools(self, command, **params):
        return self.call("/goog/cdp/execute", cmd=command, params=params)

    def photograph(self, name):
        if folder := os.getenv("SCREENSHOTS"):
            Path(folder, name + ".png").write_bytes(
                base64.b64decode(self.call("/screenshot", "GET"))
            )

    def drag(self, kind, *fingers):
        """Each finger is a start and an end."""
        sources = []
        for i, ends in enumerate(fingers):
            start, end = ({"type": "pointerMove", "x": x, "y": y} for x, y in ends)
            down, up = ({"type": name, "button": 0} for name in ["pointerDown", "pointerUp"])
            source = {"type": "pointer", "id": f"{kind}{i}", "parameters": {"pointerType": kind}}
            sources.append({**source, "actions": [start, down, end, up]})
        self.call("/actions", actions=sources)


@contextlib.contextmanager
def open_browser(chromium):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        driver = subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True)
        with driver, contextlib.ExitStack() as stack:
            stack.callback(driver.terminate)
            ports = (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)
            browser = Browser(int(next(filter(None, ports))[1]))
            flags = [*FLAGS, f"--user-data-dir={profile}"] + ["--no-sandbox"] * (os.geteuid() == 0)
            wishes = {
                "goog:chromeOptions": {"binary": chromium, "args": flags},
                "unhandledPromptBehavior": "ignore",
            }
            browser.session += (
                "/" + browser.call("", capabilities={"alwaysMatch": wishes})["sessionId"]
            )
            stack.callback(browser.call, "", "DELETE")
            yield browser
