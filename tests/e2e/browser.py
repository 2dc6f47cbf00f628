"""Drives headless Chromium over its debugging pipe."""

import base64
import itertools
import json
import os
import select
import shutil
import subprocess

from harness import TIMEOUT

SHIFT, CTRL = 8, 2
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --remote-debugging-pipe""".split()


class Browser:
    def __init__(self, folder, width=1400, height=900):
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        chromium = [shutil.which("chromium"), *FLAGS, *as_root, f"--user-data-dir={folder}"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null </dev/null', "sh", *chromium],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
        )
        self.numbers, self.unread, self.events, self.session = itertools.count(), b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def close(self):
        self.session = {}
        self.call("Browser.close")
        self.process.communicate(timeout=TIMEOUT)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT)[0], "timed out"
            piece = self.process.stdout.read(1 << 20)
            assert piece, "Chromium has exited"
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, **params):
        request = dict(id=next(self.numbers), method=method, params=params, **self.session)
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self.receive()).get("id") != request["id"]:
            self.events.append(message)
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def resize(self, width, height, scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)

    def open(self, path):
        self.events = []
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self.receive())
        self.settle()

    def run(self, script):
        """The script's value. Fails if the page has thrown or complained since it was opened."""
        done = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                         awaitPromise=True)
        errors = [each for each in self.seen("Log.entryAdded") if each["entry"]["level"] == "error"]
        assert not errors + self.seen("Runtime.exceptionThrown"), self.events
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def settle(self):
        self.run("""(async () => {
            do await new Promise(requestAnimationFrame); while (view.isFramePending);
        })()""")

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")

    def mouse(self, kind, x, y, **params):
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **params)

    def drag(self, x, y, to_x, modifiers=0):
        held = dict(button="left", clickCount=1, modifiers=modifiers)
        self.mouse("Pressed", x, y, buttons=1, **held)
        self.mouse("Moved", to_x, y, buttons=1, **held)
        self.mouse("Released", to_x, y, **held)
        self.settle()

    def click(self, x, y):
        self.drag(x, y, x)

    def press(self, key):
        code = f"Key{key.upper()}" if len(key) == 1 else key
        for kind in "keyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, code=code)
        self.settle()

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
