"""Headless Chromium, driven over its debugging pipe. It is given no network."""

import base64
import json
import os
import subprocess
import tempfile

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # its own cannot be had as root, or in most containers
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
]


class Browser:
    def __init__(self):
        self.home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        folders = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"], self.home.name)
        # It reads commands from descriptor 3, and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", *FLAGS],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | folders,
        )
        self.unread = b""
        self.events = []
        self.session = {}
        target = self.command("Target.createTarget", url="about:blank")
        self.session = self.command("Target.attachToTarget", flatten=True, **target)
        self.command("Page.enable")
        self.command("Network.enable")

    def close(self):
        self.session = {}
        self.send("Browser.close")
        self.process.communicate()
        self.home.cleanup()

    def send(self, method, **parameters):
        message = {"id": 1, "method": method, "params": parameters} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read1()
            if not more:
                raise RuntimeError("Chromium ended; is it installed? Run scripts/setup test")
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def command(self, method, **parameters):
        self.send(method, **parameters)
        while "id" not in (message := self.receive()):
            pass
        if "error" in message:
            raise RuntimeError(message["error"])
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def emulate(self, scheme="light", width=1000):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.command("Emulation.setEmulatedMedia", features=[feature])
        size = {"width": width, "height": 600, "deviceScaleFactor": 1, "mobile": False}
        self.command("Emulation.setDeviceMetricsOverride", **size)

    def open(self, path):
        self.emulate()
        self.events = []
        self.command("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def evaluate(self, expression):
        answer = self.command("Runtime.evaluate", expression=expression, returnByValue=True)
        if "exceptionDetails" in answer:
            raise RuntimeError(answer["result"])
        return answer["result"].get("value")

    def each(self, selector, expression="e.textContent"):
        """The expression's value for each element `e` that the selector finds."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => {expression})"
        )

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def screenshot(self, path, height=None):
        width, whole = self.evaluate("[innerWidth, document.documentElement.scrollHeight]")
        clip = {"x": 0, "y": 0, "width": width, "height": height or whole, "scale": 1}
        image = self.command("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(image["data"]))
