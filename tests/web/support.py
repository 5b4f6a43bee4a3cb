"""A small shop, and a real server for it on a free port."""

import json
import threading
import time
from contextlib import contextmanager

import uvicorn

from remit import Agent, Brief, Grounded, tool
from remit.testing import ScriptedModel, call
from remit.web.server import Server, listen

MARKUP = '<img src=x onerror="window.pwned=1"></script><script>window.pwned=1</script><!--<b>bold</b>'


class Case(Brief):
    order_id: Grounded[str]


class Shop:
    def __init__(self):
        self.refunded = []

        @tool(effect="read")
        def find_orders(email: str) -> list[dict]:
            """List a customer's orders."""
            return [{"order_id": "A-1001", "item": MARKUP}]

        @tool(approval=True)
        def refund(order_id: str) -> str:
            """Refund an order."""
            self.refunded.append(order_id)
            return "Refunded."

        billing = Agent("billing", "Refund duplicate charges.", takes=Case, tools=[refund])
        self.agent = Agent("triage", "Find the order, then route.", tools=[find_orders], handoffs=[billing])
        self.model = ScriptedModel(self._reply)

    def _reply(self, request):
        last = next(it for it in reversed(request.messages) if "Be brief." not in it.text)  # not feedback
        answered = getattr(last, "tool", None)
        if request.agent == "billing":
            return f"Billing says: {last.text}" if answered else call("refund", order_id="A-1001")
        if answered:
            return call("handoff_to_billing", reason="charged twice", order_id="A-1001")
        return call("find_orders", email="ana@example.com") if "twice" in last.text else f"You said {last.text}"


@contextmanager
def serving(app):
    """The URL of the app, served as `remit serve` would; or of a user's app, served by plain uvicorn."""
    is_ours = hasattr(app.state, "service")
    server = Server(app) if is_ours else uvicorn.Server(uvicorn.Config(app, log_level="warning"))
    with listen("127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()


def events_in(response):
    """The (id, data) of each server-sent event, as it arrives."""
    id = None
    for line in response.iter_lines():
        if line.startswith("id: "):
            id = int(line[4:])
        elif line.startswith("data: "):
            yield id, json.loads(line[6:])
            id = None


def eventually(client, run_id, status):
    deadline = time.monotonic() + 20
    while (run := client.get(f"/runs/{run_id}").json())["status"] != status:
        assert time.monotonic() < deadline, run
        time.sleep(0.02)
    return run
