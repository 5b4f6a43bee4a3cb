"""The viewer in Chromium. Any script error, breach of the page's policy or request to elsewhere fails a test."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from fastapi import FastAPI
from typer.testing import CliRunner

from remit import Agent, Limits, Memory, Runtime, UnknownOutcome, tool
from remit.cli import app as cli
from remit.contracts.errors import ModelError
from remit.testing import ScriptedModel, call
from remit.web import create_app
from tests.web.support import MARKUP, serving

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("the viewer's tests need `chromium` on the path")
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser):
    problems = []
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda it: "Content Security Policy" in it.text and problems.append(it.text))
        page.on("request", lambda it: it.url.startswith(("http://127.0.0.1:", "file:")) or problems.append(it.url))
        yield page
    assert problems == []


@pytest.fixture
def visit(page):
    with ExitStack() as stack:
        yield lambda app, path="/": page.goto(stack.enter_context(serving(app)) + path)


def step(page, text):
    return page.get_by_role("option").filter(has=page.locator("strong").get_by_text(text, exact=True))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def assert_inert(page):
    assert page.evaluate("[window.pwned, document.querySelectorAll('main img, main b, main script').length]") == [
        None,
        0,
    ]


def test_an_approval_by_click_continues_the_run(page, visit, shop, runtime):
    runtime.run_sync(shop.agent, "charged twice")
    visit(create_app(shop.agent, runtime), "/#/inbox")
    expect(page.locator(".request")).to_contain_text("billing wants to call refund")
    expect(page.locator(".request")).to_contain_text("A-1001")
    page.get_by_placeholder("Reason").press("Enter")  # which must not approve
    expect(button(page, "Approve")).to_be_enabled()
    button(page, "Approve").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("tbody .badge")).to_have_text("done")
    assert shop.refunded == ["A-1001"]


def test_a_reason_outlasts_a_refresh_and_reaches_the_model(page, visit, shop, runtime):
    run = runtime.run_sync(shop.agent, "charged twice")
    visit(create_app(shop.agent, runtime), f"/#/runs/{run.id}")
    page.get_by_placeholder("Reason").fill("too late")
    with page.expect_response("**/pending?thread=*"):
        pass
    button(page, "Deny").click()
    expect(page.locator(".title .badge")).to_have_text("done")
    expect(page.get_by_role("group", name="The brief")).to_contain_text("too late")
    assert shop.refunded == []


def test_a_question_is_answered_and_a_doubtful_write_shows_its_exact_arguments(page, visit):
    def pay(account: int, note: str) -> str:
        """Pay."""
        raise UnknownOutcome("the line dropped")

    note = "a\u202eb \u2060 \U000e0041"  # the last is a tag: a letter that takes no room
    model = ScriptedModel([call("ask", question="Whom?"), call("pay", account=2**63 + 1, note=note), "Paid."])
    agent, runtime = Agent("payer", "Pay.", tools=[pay], requires=["pay"]), Runtime(":memory:", model=model)
    run = runtime.run_sync(agent, "Pay up")
    visit(create_app(agent, runtime), f"/#/runs/{run.id}")
    page.get_by_placeholder("Your answer").fill("Ana")
    page.keyboard.press("Enter")
    expect(page.locator(".request dd")).to_have_text([str(2**63 + 1), r"a\u202eb \u2060 \ue0041"])
    expect(button(page, "Approve")).to_have_count(0)
    page.get_by_placeholder("What it did").fill("It went through")
    button(page, "Record what happened").click()
    expect(page.locator(".title .badge")).to_have_text("done")


def test_a_boundary_shows_its_brief_beside_the_request_and_has_a_link(page, visit, shop, runtime):
    run = runtime.run_sync(shop.agent, "charged twice")
    visit(create_app(shop.agent, runtime), f"/#/runs/{run.id}?span=run-1")
    expect(page.locator(".lane-names .chip")).to_have_text(["triage", "billing"])
    page.get_by_title("handoff from triage to billing").click()
    [sent] = shop.model.seen_by("billing")
    for _ in ("clicked", "linked"):
        expect(page.get_by_role("group", name="The brief")).to_contain_text("A-1001")
        shown = page.get_by_role("group", name="The exact request that billing got").locator("pre")
        assert shown.all_text_contents() == [sent.instructions, sent.messages[0].text]
        page.reload()


def test_markup_stays_text_on_every_page(page, visit, shop):
    agent = Agent(MARKUP, MARKUP, tools=shop.agent.tools)
    runtime = Runtime(":memory:", model=ScriptedModel([call("find_orders", email=MARKUP), MARKUP]))
    runtime.run_sync(agent, MARKUP, thread=MARKUP, run_id=MARKUP + "?#%")
    visit(create_app(agent, runtime))
    page.locator(".row-link").click()
    step(page, "find_orders").click()
    expect(page.get_by_role("group", name="Result")).to_contain_text("<script>window.pwned=1</script><!--<b>bold</b>")
    assert_inert(page)
    button(page, "Team").click()
    expect(page.locator(".node title")).to_have_text(MARKUP)
    assert_inert(page)
    page.locator(".facts a").click()
    expect(page.locator(".said pre")).to_have_text([MARKUP, MARKUP])
    assert_inert(page)


def test_the_timeline_follows_a_run_at_work(page, visit):
    gate = threading.Event()

    @tool(effect="read")
    def wait() -> str:
        """Wait."""
        return str(gate.wait(60))

    helper = Agent("helper", "Help.")
    agent = Agent("lead", "Lead.", tools=[wait, helper])
    model = ScriptedModel({"lead": [call("wait"), call("helper", goal="Go on"), "Done."], "helper": ["Helped."]})
    visit(create_app(agent, Runtime(":memory:", model=model)))
    expect(page.get_by_text("No runs yet")).to_be_visible()
    page.request.post(f"{page.url}runs", data={"input": "Begin"})
    page.get_by_role("link", name="Begin").click()
    expect(step(page, "wait")).to_contain_text("running")
    gate.set()
    expect(page.locator(".lane-names .chip")).to_have_text(["lead", "helper"])
    expect(page.locator(".title .badge")).to_have_text("done")


def test_a_failure_is_named_and_resumed(page, visit):
    agent = Agent("talker", "Talk.")
    runtime = Runtime(":memory:", model=ScriptedModel([ModelError("it is down", "unavailable"), "Back."]))
    visit(create_app(agent, runtime), f"/#/runs/{runtime.run_sync(agent, 'hi').id}")
    expect(page.locator(".notice")).to_contain_text("talker failed at step 1: it is down")
    button(page, "Resume").click()
    expect(page.locator(".title .badge")).to_have_text("done")


def test_runs_are_filtered_and_walked_by_keyboard_alone(page, visit, shop, runtime):
    for text in ("charged twice", "hello", "goodbye"):
        runtime.run_sync(shop.agent, text)
    visit(create_app(shop.agent, runtime))
    rows, keys = page.locator(".row-link"), page.keyboard
    expect(rows).to_have_count(3)
    keys.press("/")
    keys.type("l")
    expect(rows).to_have_text(["hello"])
    for key in ("Backspace", "Tab", "Tab", "Tab", "ArrowRight", "ArrowRight"):
        keys.press(key)
    expect(rows).to_have_text(["charged twice"])
    assert page.url.endswith("#/runs?status=waiting")
    keys.press("Tab")
    keys.press("Enter")
    expect(page.get_by_role("listbox")).to_be_visible()
    for key in ("/", "Tab", "Home", "ArrowRight", "ArrowDown", "ArrowDown"):
        keys.press(key)
    expect(page.get_by_role("group", name="Arguments")).to_contain_text("ana@example.com")


def test_the_team_has_traffic_and_success_on_its_edges(page, visit):
    picky, idle = Agent("picky", "Choose."), Agent("idle", "Rest.")
    front, handoff = Agent("front", "Route.", handoffs=[picky, idle]), call("handoff_to_picky", reason="yours")
    model = ScriptedModel({"front": [handoff, handoff, "Sorry."], "picky": ["Yes.", call("reject", reason="no")]})
    runtime = Runtime(":memory:", model=model)
    for text in ("one", "two"):
        runtime.run_sync(front, text)
    visit(create_app(front, runtime), "/#/team")
    expect(page.locator(".edge-label text")).to_have_text(["2 · 50%", "unused"])


def test_a_long_run_keeps_few_rows_in_the_page_and_charts_its_compactions(page, visit):
    @tool(effect="read")
    def read(page: int) -> str:
        """Read."""
        return f"Page {page}. " + "Words. " * 60

    agent = Agent("reader", "Read.", tools=[read], memory=Memory(tokens=4000))
    model = ScriptedModel([*(call("read", page=number) for number in range(150)), "The end."])
    runtime = Runtime(":memory:", model=model, limits=Limits(model_calls=500))
    visit(create_app(agent, runtime), f"/#/runs/{runtime.run_sync(agent, 'Read it all').id}")
    page.get_by_role("listbox").press("End")
    expect(page.get_by_role("group", name="The reply")).to_contain_text("The end.")
    assert page.get_by_role("option").count() < 60
    for _ in range(4):
        button(page, "Zoom in").click()
    page.get_by_role("listbox").press("ArrowUp")
    expect(page.locator(".marks .selected")).to_be_in_viewport()
    expect(page.locator(".lane-names .chip")).to_be_in_viewport()
    assert page.locator(".marks .mark").count() < 150
    button(page, "Context").click()
    expect(page.locator(".context header")).to_contain_text("151 requests")
    expect(page.locator(".diamond").first).to_be_visible()
    page.locator(".plot svg").press("Enter")
    expect(page.get_by_role("group", name="The reply")).to_contain_text("step 1")


def test_mounted_with_a_token_it_asks_for_it_and_keeps_a_theme(page, visit, shop, runtime):
    runtime.run_sync(shop.agent, "hello")
    outer = FastAPI()
    outer.mount("/agents", create_app(shop.agent, runtime, token="s3cret"))
    visit(outer, "/agents")
    for token, hint in (("wrong", "It is kept"), ("s3cret", "was refused")):
        expect(page.get_by_role("dialog")).to_contain_text(hint)
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="hello")).to_be_visible()
    page.get_by_title("Light or dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")


def test_a_run_is_one_file_that_needs_no_server(page, shop, runtime, tmp_path):
    run, file = runtime.run_sync(shop.agent, "charged twice"), tmp_path / "run.html"
    runtime.run_sync(shop.agent, "somebody else's secret")
    command = ["trace", run.id, "--html", "-o", str(file), "--store", f"{tmp_path}/remit.db"]
    with ThreadPoolExecutor() as elsewhere:  # Playwright has an event loop running in this thread
        result = elsewhere.submit(CliRunner().invoke, cli, command).result()
    assert result.exit_code == 0, result.output
    assert "somebody else" not in file.read_text()
    page.goto(file.as_uri())
    shown = page.get_by_role("group", name="The exact request that billing got").locator("pre")
    expect(shown.last).to_have_text(shop.model.seen_by("billing")[0].messages[0].text)
    step(page, "find_orders").click()
    expect(page.get_by_role("group", name="Result")).to_contain_text("</script><script>window.pwned=1</script>")
    assert_inert(page)
    button(page, "Team").click()
    expect(page.locator(".node .name")).to_have_text(["triage", "billing"])
    expect(button(page, "Approve")).to_have_count(0)
