"""Driving Debian's Firefox, which Playwright cannot, through WebDriver BiDi on the loopback."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

from websockets.sync.client import connect

NO_NETWORK = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
    "app.normandy.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "browser.newtabpage.enabled": False,
    "dom.push.connection.enabled": False,
}
KEYS = {"Enter": "\ue007", "ArrowUp": "\ue013", "ArrowDown": "\ue015"}


class Tab:
    def __init__(self, socket, downloads):
        self.socket, self.downloads, self.faults, self.sent = socket, downloads, [], 0
        self.send("session.new", capabilities={})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.context = self.send("browsingContext.getTree")["contexts"][0]["context"]

    def send(self, method, **params):
        self.sent += 1
        self.socket.send(json.dumps({"id": self.sent, "method": method, "params": params}))
        while (reply := json.loads(self.socket.recv(120))).get("id") != self.sent:
            if reply["params"]["level"] == "error":
                self.faults.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def do(self, method, **params):
        return self.send(method, context=self.context, **params)

    def evaluate(self, expression):
        target, script = ({"context": self.context}, f"JSON.stringify(({expression}) ?? null)")
        reply = self.send("script.evaluate", expression=script, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def open(self, address):
        for url in ("about:blank", address):
            self.do("browsingContext.navigate", url=url, wait="complete")
        self.settle()

    def settle(self):
        done = "document.body.dataset.ready && document.body.getAttribute('aria-busy') === 'false'"
        until(lambda: self.evaluate(done))

    def text(self, selector):
        return self.evaluate(f"document.querySelector({selector!r}).innerText")

    def press(self, selector, *keys):
        self.evaluate(f"document.querySelector({selector!r}).focus()")
        strokes = [
            {"type": way, "value": KEYS.get(key, key)}
            for key in keys
            for way in ("keyDown", "keyUp")
        ]
        self.do("input.performActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])
        self.settle()

    def click(self, selector):
        found = f"document.querySelector({selector!r})"
        box = self.evaluate(f"{found}.scrollIntoView(), {found}.getBoundingClientRect()")
        steps = [{"type": "pointerMove", "x": int(box["x"]) + 5, "y": int(box["y"]) + 5}]
        steps += [{"type": way, "button": 0} for way in ("pointerDown", "pointerUp")]
        self.do("input.performActions", actions=[{"type": "pointer", "id": "it", "actions": steps}])

    def download(self, button, suffix):
        self.click(button)
        return until(
            lambda: (
                not any(self.downloads.glob("*.part"))
                and next(
                    (it for it in self.downloads.glob(f"*.{suffix}") if it.stat().st_size), None
                )
            )
        )


def until(found, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := found()):
        assert time.monotonic() < deadline, "Firefox did not get there."
        time.sleep(0.1)
    return value


@contextmanager
def firefox(program, folder):
    """Yield the tab of a new headless Firefox, whose profile and downloads are in `folder`."""
    downloads, announced = folder / "downloads", folder / "WebDriverBiDiServer.json"
    downloads.mkdir()
    choices = NO_NETWORK | {
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
    }
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(it)});\n" for name, it in choices.items()]
    (folder / "user.js").write_text("".join(lines))
    flags = ["--headless", "--no-remote", "--remote-debugging-port=0", "--profile", str(folder)]
    quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([program, *flags], env=os.environ | {"HOME": str(folder)}, **quiet) as it:
        try:
            port = json.loads(until(lambda: announced.exists() and announced.read_text()))[
                "ws_port"
            ]
            address = f"ws://127.0.0.1:{port}/session"
            with connect(address, max_size=None, proxy=None, open_timeout=120) as socket:
                yield Tab(socket, downloads)
        finally:
            it.terminate()
