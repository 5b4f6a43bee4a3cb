"""Conversations from fields other than the benchmark's, with results in the shapes that real tools return.

Each case gives what its receiver must find. The parts of a tuple must stand on one line, as one record's fields.
"""

import hashlib
import json
import uuid

import pytest

from remit.context.briefing import complete
from remit.context.rendering import render
from remit.context.steps import Did, Heard, Spoke
from remit.contracts.brief import Brief

CASES = {}
PEOPLE = ["Adeyemi", "Brandt", "Castillo", "Dubois", "Eriksen", "Fontaine", "Gupta", "Haddad", "Ivanova", "Jensen"]
PEOPLE += ["Kowalski", "Lindqvist", "Moreau", "Nakamura", "Okafor", "Petrov", "Quiroga", "Rossi", "Svensson", "Tanaka"]
SERVICES = ["auth", "billing", "catalog", "checkout", "email", "gateway", "ledger", "media", "search", "shipping"]


def case(build):
    CASES[build.__name__] = build
    return build


def uid(seed):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, str(seed)))


def sha(seed, length):
    return hashlib.sha256(str(seed).encode()).hexdigest()[:length]


def did(tool, result, write=False, **arguments):
    return tool, arguments, result if isinstance(result, str) else json.dumps(result), write


def brief_after(moves):
    steps = [
        Did(*move[:3], ref=f"r{at}", write=move[3]) if type(move) is tuple else move for at, move in enumerate(moves)
    ]
    draft = Brief(goal=moves[0].text, reason="Over to you.")
    return render(complete(draft, steps, keep=lambda text, refs: "r99"), kind="handoff")


@case
def instances_named_by_a_tag():
    def instance(n, name):
        return {
            "InstanceId": f"i-{sha(n, 17)}",
            "ImageId": "ami-0c55b159cbfafe1f0",
            "InstanceType": "m5.large",
            "LaunchTime": f"2025-03-{n + 1:02}T08:00:00Z",
            "State": {"Code": 16, "Name": "running"},
            "IamInstanceProfile": {"Arn": f"arn:aws:iam::123456789012:instance-profile/role{n}"},
            "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": {"VolumeId": f"vol-{sha(-n, 17)}"}}],
            "Tags": [{"Key": "Name", "Value": f"{name}-prod"}, {"Key": "Team", "Value": "platform"}],
        }

    found = {"Reservations": [{"Instances": [instance(n, name)]} for n, name in enumerate(SERVICES)]}
    return [
        Heard("Which machines are running in Ireland?"),
        did("describe_instances", found, region="eu-west-1"),
        Spoke("Ten are running."),
        Heard("Snapshot the disk of ledger-prod and then stop it."),
    ], [f"i-{sha(6, 17)}", ("Name", "ledger-prod"), f"vol-{sha(-6, 17)}", "eu-west-1"]


@case
def functions_in_xml():
    members = "".join(
        f"<member><TopicArn>arn:aws:sns:us-east-2:210987654321:{name}-alerts</TopicArn><Owner>{PEOPLE[n]}</Owner>"
        f"<Subscriptions>{n * 3}</Subscriptions></member>"
        for n, name in enumerate(SERVICES)
    )
    topics = f'<?xml version="1.0"?><ListResponse xmlns="u"><Result><Topics>{members}</Topics></Result></ListResponse>'
    return [
        Heard("List our topics."),
        did("list_topics", topics),
        Spoke("There are ten."),
        Heard("Subscribe oncall@corp.example to the one for shipping."),
    ], [("arn:aws:sns:us-east-2:210987654321:shipping-alerts", "Jensen"), "oncall@corp.example"]


@case
def issues_with_small_numbers():
    titles = ["Crash on empty input", "Dark mode flickers", "Upgrade the parser", "Typo in the guide", "Slow startup"]
    titles += ["Memory leak in the watcher", "Flaky login test", "Support proxies", "Wrong exit code", "Add a logo"]
    issues = [
        {
            "url": f"https://api.git.example/repos/acme/widget/issues/{n + 31}",
            "id": 1_900_000 + n * 37,
            "node_id": f"I_kw{sha(n, 12)}",
            "number": n + 31,
            "title": title,
            "user": {"login": PEOPLE[n].lower(), "id": 500 + n, "avatar_url": f"https://img.example/u/{n}"},
            "labels": [{"id": 9000 + n % 2, "name": ["bug", "chore"][n % 2]}],
            "state": "open",
            "body": "Steps to reproduce are below. " * 12,
        }
        for n, title in enumerate(titles)
    ]
    return [
        Heard("What is open in acme/widget?"),
        did("list_issues", issues, repo="acme/widget"),
        Spoke("Ten issues are open."),
        Heard("Close the one about the leak."),
    ], [("36", "Memory leak in the watcher"), "acme/widget"]


@case
def patients_in_csv():
    header = "patient_uuid,family_name,born,ward,attending\r\n"
    rows = "".join(f"{uid(n)},{name},19{50 + n}-04-11,W{n % 3},Dr Lee\r\n" for n, name in enumerate(PEOPLE))
    slots = "slot,starts,room\n" + "\n".join(f"{710 + n},2025-06-0{n // 3 + 2} {9 + n % 3}:30,B{n}" for n in range(12))
    return [
        Heard("Mrs Nakamura needs an MRI."),
        did("ward_list", header + rows),
        did("free_slots", slots, modality="MRI"),
        Spoke("The earliest is 2 June at 9:30. There is also 2025-06-04 at 11:30."),
        Heard("The later one."),
    ], [(uid(13), "Nakamura"), ("718", "2025-06-04 11:30")]


@case
def pods_in_aligned_columns():
    lines = ["NAME                        READY   STATUS             RESTARTS      AGE"]
    for n, name in enumerate(SERVICES * 2):
        state = ("0/1", "CrashLoopBackOff", "41 (2m ago)") if n == 13 else ("1/1", "Running", "0")
        lines.append(f"{f'{name}-{sha(n, 9)}-x{n}':28}{state[0]:8}{state[1]:19}{state[2]:14}{n + 1}d")
    return [
        Heard("Something is wrong in the shop namespace."),
        did("kubectl", "\n".join(lines), command="get pods -n shop"),
        Spoke("One pod keeps failing."),
        Heard("Delete it, then."),
    ], [(f"checkout-{sha(13, 9)}-x13", "CrashLoopBackOff")]


@case
def paths_in_a_listing():
    files = [f"/var/backups/{name}/2025-0{month}.tar.gz" for name in SERVICES for month in range(1, 7)]
    return [
        Heard("Where are the backups?"),
        did("find", "\n".join(files), root="/var/backups"),
        Spoke("There are sixty, one a month for each service."),
        Heard("Restore media from 2025-04."),
    ], ["/var/backups/media/2025-04.tar.gz"]


@case
def paths_in_a_json_list():
    files = [f"src/{name}/{part}.py" for name in SERVICES for part in ("models", "views", "tasks")]
    return [
        Heard("Look at the repository."),
        did("glob", files, pattern="**/*.py"),
        Spoke("Thirty files."),
        Heard("Add logging to the gateway tasks."),
    ], ["src/gateway/tasks.py"]


@case
def a_traceback_and_a_commit_log():
    trace = "=== FAILURES ===\n" + "".join(f"collected the module {name}\n" for name in SERVICES * 3)
    trace += """  File "/app/billing/tax.py", line 88, in rate_for
KeyError: 'NO'
FAILED tests/test_tax.py::test_norway - KeyError
1 failed, 212 passed in 9.31s"""
    log = "\n".join(f"{sha(n, 7)} Rework {name} for speed" for n, name in enumerate(SERVICES))
    return [
        Heard("The build is red."),
        did("run_tests", trace),
        did("git_log", log),
        Spoke("One test fails, since the billing change."),
        Heard("Revert that and run it again."),
    ], [(sha(1, 7), "billing"), "tests/test_tax.py::test_norway"]


@case
def search_results_in_prose():
    hits = "\n\n".join(
        f"{n + 1}. The {name} handbook\n   https://docs.example/p/{sha(n, 8)}?lang=en\n   All that a newcomer needs."
        for n, name in enumerate(SERVICES)
    )
    return [
        Heard("Find our handbooks."),
        did("web_search", hits, query="handbook"),
        Spoke("I found ten."),
        Heard("Summarise the catalog one."),
    ], [(f"https://docs.example/p/{sha(2, 8)}?lang=en", "catalog")]


@case
def posts_by_slug():
    titles = ["Why we left the cloud", "Hiring in winter", "A tour of our kitchen", "Pricing changes", "Hello world"]
    posts = [
        {"slug": title.lower().replace(" ", "-"), "title": title, "status": "draft", "words": 300 + n}
        for n, title in enumerate(titles * 1)
    ]
    return [
        Heard("What drafts do I have on the site north-star?"),
        did("list_posts", {"data": posts, "next_cursor": "eyJwYWdlIjoyfQ"}, site="north-star"),
        Spoke("Five drafts."),
        Heard("Publish the second."),
    ], [("hiring-in-winter", "Hiring in winter"), "north-star"]


@case
def the_nth_of_a_long_list():
    rows = [{"id": uid(n), "vendor": name, "due": 100 + n * 7} for n, name in enumerate(PEOPLE)]
    return [
        Heard("Show unpaid invoices."),
        did("invoices", rows, status="unpaid"),
        Spoke("Twenty are unpaid. Which shall I pay?"),
        Heard("Just the last one."),
    ], [(uid(19), "Tanaka")]


@case
def rows_from_a_database():
    rows = [(n + 1, name, f"{name.lower()}@firm.example", n % 4 + 1) for n, name in enumerate(PEOPLE)]
    return [
        Heard("Okafor moves to Research."),
        did("sql", repr(rows), query="select id, name, email, dept_id from staff"),
        did("sql", repr([(1, "Sales"), (2, "Legal"), (3, "Support"), (4, "Research")]), query="select * from dept"),
        Spoke("Shall I make the change?"),
        Heard("Yes."),
    ], [("15", "Okafor"), ("4", "Research")]


@case
def what_writes_created():
    created = {"object": "project", "description": "A place for the spring launch. " * 5, "id": uid("project")}
    return [
        Heard("Set up the launch."),
        did("create_project", created, write=True, name="Spring"),
        *(did("create_task", {"ok": True, "task": {"title": n, "gid": sha(n, 14)}}, True, title=n) for n in SERVICES),
        did("upload", "Upload complete.\nStored at s3://acme-assets/launch/brief v2.pdf\nETag: 9b2cf535f2", True),
        Spoke("All set."),
        Heard("Now invite Rossi to the project, and give her the auth task."),
    ], [uid("project"), sha("auth", 14), "s3://acme-assets/launch/brief v2.pdf"]


@case
def a_calendar_in_attributes():
    events = "".join(
        f'<event uid="{uid(n)}" start="2025-09-{n + 1:02}T10:00"><summary>Review with {name}</summary>'
        f'<attendee email="{name.lower()}@firm.example"/><attendee email="me@firm.example"/></event>'
        for n, name in enumerate(PEOPLE)
    )
    return [
        Heard("What is on in September?"),
        did("events", f'<calendar id="team-cal-7">{events}</calendar>', month="2025-09"),
        Spoke("Twenty reviews."),
        Heard("Move Haddad's by a day and tell her."),
    ], [(uid(7), "Haddad", "2025-09-08"), "haddad@firm.example", "team-cal-7"]


@case
def an_account_looked_up_long_before():
    account = f"Account holder: Mira Quiroga\nIBAN: DE89370400440532013000\nCustomer no: 5512\nPortfolio: {uid('p')}"
    quotes = [
        move
        for n, name in enumerate(SERVICES * 3)
        for move in (
            Heard(f"Any news on {name}?"),
            did("news", "Markets were calm today and little changed. " * 45, topic=name, day=n),
            Spoke("Nothing of note."),
        )
    ]
    return [
        Heard("Hello, I am Mira Quiroga."),
        did("news", "Markets open soon. " * 40, topic="today"),
        did("find_account", account, name="Mira Quiroga"),
        Spoke("Welcome back."),
        *quotes,
        Heard("Fine. Move 500 from my account into the portfolio."),
    ], ["DE89370400440532013000", uid("p")]


@case
def a_wide_record():
    fields = {f"custom_field_{n}": f"note about {name}" for n, name in enumerate(SERVICES * 3)}
    ticket = {"key": "OPS-4411", **fields, "assignee": {"accountId": "5b10ac8d82e05b22cc7d4ef5", "name": "Ivanova"}}
    ticket |= {
        "transitions": [{"id": "11", "name": "To Do"}, {"id": "21", "name": "Doing"}, {"id": "31", "name": "Done"}]
    }
    return [
        Heard("Open OPS-4411."),
        did("get_ticket", ticket, key="OPS-4411"),
        Spoke("It is with Ivanova."),
        Heard("Mark it as done, and mention her."),
    ], [("31", "Done"), ("5b10ac8d82e05b22cc7d4ef5", "Ivanova")]


@case
def another_script():
    names = [
        "東京本社",
        "大阪支店",
        "名古屋工場",
        "福岡倉庫",
        "札幌営業所",
        "仙台支店",
        "広島工場",
        "神戸倉庫",
        "京都研究所",
    ]
    sites = [{"拠点": name, "コード": f"JP-{n:03}"} for n, name in enumerate(names)]
    return [
        Heard("拠点を見せて。注文番号はA-77120です。"),
        did("sites", json.dumps(sites, ensure_ascii=False)),
        Spoke("九つあります。"),
        Heard("福岡倉庫に送ってください。"),
    ], [("JP-003", "福岡倉庫"), "A-77120"]


@case
def a_log_with_one_error():
    lines = [f"2025-05-01T10:00:{n:02}Z INFO request {uid(n)} served in {n + 3}ms" for n in range(50)]
    lines[33] = f"2025-05-01T10:00:33Z ERROR request {uid(33)} could not reach db-replica-2.internal:5432"
    return [
        Heard("Check the logs."),
        did("logs", "\n".join(lines), service="api"),
        Spoke("There is a single error."),
        Heard("Trace that request."),
    ], [(uid(33), "db-replica-2.internal:5432")]


@pytest.mark.parametrize("name", CASES)
def test_the_receiver_finds_what_it_needs(name):
    moves, needed = CASES[name]()
    text = brief_after(moves)
    records = [line for line in text.splitlines() if not line.startswith((">", "Goal"))]
    for parts in needed:
        lines = records if type(parts) is tuple else text.splitlines()
        parts = parts if type(parts) is tuple else [parts]
        assert any(all(part in line for part in parts) for line in lines), f"{parts} is not in:\n{text}"
