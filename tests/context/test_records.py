import json

import pytest

from remit.context.briefing import complete
from remit.context.records.identifiers import identifiers_in
from remit.context.rendering import render
from remit.context.steps import Did, Heard, Spoke
from remit.contracts.brief import Brief

NAMES = ["alpha", "bravo", "charlie", "delta", "echo", "foxtrot", "golf", "hotel", "india", "juliet", "kilo", "lima"]
IDENTIFIERS = {
    "uuid": lambda n: f"550e8400-e29b-41d4-a716-4466554400{n:02}",
    "integer": lambda n: 48200 + n,
    "slug": lambda n: f"web-{'abcdefghijkl'[n] * 3}-prod",
    "path": lambda n: f"/srv/hosts/{n}/conf.yaml",
    "url": lambda n: f"https://example.com/v1/hosts/{n}?view=full",
    "arn": lambda n: f"arn:aws:ec2:eu-west-1:123456789012:instance/i-0ab{n:02}",
}


def each(template, separator="\n"):
    return lambda rows: separator.join(template.format(**row) for row in rows)


FORMATS = {
    "json": json.dumps,
    "json lines": lambda rows: "\n".join(map(json.dumps, rows)),
    "json in a string": lambda rows: json.dumps({"status": 200, "body": json.dumps({"data": rows})}),
    "json in a fence": lambda rows: f"Here:\n```json\n{json.dumps(rows, indent=1)}\n```\nThat is all.",
    "json by name": lambda rows: json.dumps({row["name"]: {"host": row["host"], "up": True} for row in rows}),
    "columns and rows": lambda rows: json.dumps({"cols": ["host", "name"], "rows": [[*r.values()] for r in rows]}),
    "text in json": lambda rows: json.dumps([{"type": "text", "text": each("host: {host}\nname: {name}\n")(rows)}]),
    "repr": repr,
    "dataclasses": lambda rows: "[" + each("Host(host=Id({host!r}), name={name!r}, s=<S.UP: 1>)", ", ")(rows) + "]",
    "csv": lambda rows: "host,name\n" + each("{host},{name}")(rows),
    "csv as saved": lambda rows: "\ufeffhost;name\r\n\r\n" + each('"{host}";{name}', "\r\n")(rows) + "\r\n",
    "csv with no header": each("{host},{name},running"),
    "tsv": lambda rows: "host\tname\n" + each("{host}\t{name}")(rows),
    "markdown": lambda rows: "Hosts:\n\n| host | name |\n|---|---|\n" + each("| {host} | {name} |")(rows),
    "aligned": lambda rows: "HOST   NAME\n" + each("{host}   {name}")(rows),
    "xml": lambda rows: '<all xmlns="u">' + each('<one host="{host}"><name>{name}</name></one>')(rows) + "</all>",
    "yaml": each("- host: {host}\n  name: {name}"),
    "logfmt": each("host={host} name={name}"),
    "lines": each("The server {name} ({host}) is running."),
    "paragraph": each("The server {name} ({host}) is running.", " "),
}


def shown(*steps):
    return render(complete(Brief(), steps, keep=lambda text, refs: "r99"), kind="handoff")


@pytest.mark.parametrize("write", FORMATS.values(), ids=FORMATS)
@pytest.mark.parametrize("identify", IDENTIFIERS.values(), ids=IDENTIFIERS)
def test_the_named_record_crosses_on_one_line_and_the_others_stay_behind(write, identify):
    result = write([{"host": identify(n), "name": name} for n, name in enumerate(NAMES)])
    text = shown(Heard("List them"), Did("hosts", {}, result, "r1"), Spoke("I see twelve."), Heard("Restart juliet"))
    assert any(str(identify(9)) in line and "juliet" in line for line in text.splitlines())
    assert "delta" not in text


def test_a_row_far_down_a_long_list_is_found_by_its_name():
    result = "id,name\n" + "\n".join(f"{7000 + n},{'Okonkwo' if n == 900 else 'Smith'}" for n in range(1000))
    assert "7900|Okonkwo" in shown(Heard("Find Okonkwo"), Did("people", {}, result, "r1"))


def test_a_result_that_nobody_has_spoken_of_crosses_from_the_top():
    result = json.dumps([{"id": n, "title": name} for n, name in enumerate(NAMES)])
    text = shown(Heard("Go"), Did("tickets", {}, result, "r1"))
    assert all(f"{n}|{name}" in text for n, name in enumerate(NAMES))


def test_a_long_text_field_gives_up_its_identifier():
    result = json.dumps({"message": "Thank you for waiting. " * 30 + "Your case is CS-99812, and it is open."})
    assert "Your case is CS-99812" in shown(Did("open_case", {}, result, "r1"))


def test_amounts_dates_and_words_are_not_identifiers():
    text = "On 2024-05-20 at 10:30am I paid $250 or 19.99 for a 17-inch 8GB one-way thing, e.g. #W123 or a@b.io."
    assert identifiers_in(text) == ["#W123", "a@b.io"]


@pytest.mark.parametrize(
    "unit",
    [
        "[",
        '{"a":',
        "<a>",
        "(",
        "a",
        "1",
        " ",
        "a=",
        'a="',
        "a: ",
        ",",
        "|",
        "-",
        "a-",
        "\n",
        '"',
        "\\",
        "1,",
        "f(x",
        "<html><a ",
        "<html><a href='",
    ],
)
def test_a_megabyte_of_one_thing_is_only_cited(unit):
    flood = unit * (1_000_000 // len(unit))
    text = shown(
        Spoke(flood), Heard(flood), Did("get", {"q": flood}, flood, "r1"), Did("get", {}, flood[:900] + ")", "r2")
    )
    assert "r1 get(" in text
    assert len(text) < 6000
