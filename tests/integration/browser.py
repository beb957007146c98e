# SPDX-License-Identifier: GPL-2.0
"""Opens a page in headless Chromium, which is driven through its DevTools pipe."""

import json
import subprocess
import tempfile

# It listens on descriptor 3 and answers on 4. Its sandbox cannot start inside the build root's.
CHROMIUM = """
    exec timeout 120 chromium-headless-shell --no-sandbox --disable-gpu --window-size=1280,1000 \
        --user-data-dir="$0" --remote-debugging-pipe about:blank 3<&0 4>&1 >/dev/null 2>&1
"""


class Browser:
    def __init__(self, page):
        self._profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        command, pipe = ["sh", "-c", CHROMIUM, self._profile.name], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe)
        self._events, self._session, self._unread = [], {}, b""
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in "Page", "Log", "Runtime", "Network":
            self.call(f"{domain}.enable")
        self._events.clear()
        self.call("Page.navigate", url=page.as_uri())
        while not self._all("Page.loadEventFired"):
            self._events.append(self._receive())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.terminate()
        self._process.communicate()
        self._profile.cleanup()

    def call(self, method, **parameters):
        request = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (message := self._receive()):
            self._events.append(message)
        return message["result"]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        return answer["result"]["value"]

    def console(self):
        return self._all("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")

    def requests(self):
        return [event["request"]["url"] for event in self._all("Network.requestWillBeSent")]

    def _all(self, *methods):
        return [event["params"] for event in self._events if event["method"] in methods]

    def _receive(self):
        while b"\0" not in self._unread:
            data = self._process.stdout.read1()
            assert data, "Chromium has ended"
            self._unread += data
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)
