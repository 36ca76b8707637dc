"""As much of Lambda's Runtime API as a function needs for one event."""

import json
import time
from typing import Any

from install_tests.server import Handler


def one_invocation(event: bytes, replies: list[tuple[str, Any]]) -> type[Handler]:
    """Hands out the event once. The answer is added to `replies`, with its kind: `response` or `error`."""
    waiting = [event]

    class RuntimeApi(Handler):
        def do_GET(self) -> None:
            if waiting:
                headers = {
                    "content-type": "application/json",
                    "lambda-runtime-aws-request-id": "sample",
                    "lambda-runtime-deadline-ms": str(int(time.time() + 900) * 1000),
                    "lambda-runtime-invoked-function-arn": "arn:aws:lambda:us-east-1:000000000000:function:rollcall",
                }
                self.answer(200, waiting.pop(), headers)
            else:
                # Lambda leaves this request open until there is another event.
                self.rfile.read()

        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.answer(202, b"", {})
            replies.append((self.path.rsplit("/", 1)[1], body))

    return RuntimeApi
