// The list of runs.

import { get, keepFresh } from "./api.js";
import { h, refill } from "./dom.js";
import { ago, count, date, dollars, duration } from "./format.js";
import { badge, empty, table, toast } from "./parts.js";
import { address, remember, setTitle } from "./shell.js";

const STATUSES = ["", "running", "waiting", "done", "rejected", "failed", "cancelled"];
const unknown = () => h("span.muted", { title: "unknown" }, "–");
const COLUMNS = {
  Status: (run) => badge(run.status),
  Input: (run) => h("a.row-link", { href: address("runs", run.id), "data-key": run.id }, run.input || run.id),
  Agents: (run) => [run.root, run.agent !== run.root && [h("span.muted", " → "), run.agent]],
  Thread: (run) => h("a.thread", { href: address("threads", run.thread), tabindex: -1 }, run.thread),
  "#Tokens": (run) => (run.tokens == null ? unknown() : count(run.tokens)),
  "#Cost": (run) => (run.cost == null ? unknown() : dollars(run.cost)),
  "#Took": (run) => duration(run.stopped && run.stopped - run.started),
  "#Started": (run) => h("span.muted", { title: date(run.started) }, ago(run.started)),
};

export async function runsPage({ query, signal }) {
  const list = h("div.runs", { onkeydown: moveBetweenRows });
  let shown;

  async function refresh() {
    const asked = query;
    const page = await get("runs", asked);
    const look = JSON.stringify([asked, page, Math.floor(Date.now() / 60_000)]);
    if (asked !== query || look === shown) return;
    shown = look;
    refill(list, page.items.length ? table(COLUMNS, page.items) : nothingFound(query), pager(query, page.next));
  }

  function filter(changes) {
    query = { ...query, ...changes, cursor: "" };
    remember(address("runs", "", query));
    refresh().catch((error) => toast(error.message));
  }

  const field = (name, label, type = "text") =>
    h("input", {
      type,
      placeholder: label,
      "aria-label": label,
      value: query[name],
      oninput: (event) => filter({ [name]: event.target.value }),
    });
  const choice = (status) =>
    h(
      "label",
      h("input", {
        type: "radio",
        name: "status",
        checked: status === (query.status ?? ""),
        onchange: () => filter({ status }),
      }),
      status || "all",
    );

  setTitle("Runs");
  await refresh();
  keepFresh(signal, 2000, refresh);
  return h(
    "div.page",
    h("h1", "Runs"),
    h(
      "div.filters",
      field("search", "Search inputs", "search"),
      field("root", "Root agent"),
      field("thread", "Thread"),
      h("div.segments", { role: "radiogroup", "aria-label": "Status" }, STATUSES.map(choice)),
    ),
    list,
  );
}

function nothingFound(query) {
  if (Object.values(query).some(Boolean)) return empty("No run matches", "An agent or a thread needs its whole name.");
  return empty(
    "No runs yet",
    "Start one with ",
    h("code", "remit run"),
    " or ",
    h("code", "POST /runs"),
    ", and it will appear here.",
  );
}

function pager(query, next) {
  const link = (label, cursor) => h("a.button", { href: address("runs", "", { ...query, cursor }) }, label);
  return h("div.pager", Boolean(query.cursor) && link("Newest", ""), next && link("Older", next));
}

function moveBetweenRows(event) {
  const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!sibling) return;
  event.preventDefault();
  event.target.closest("tr")?.[sibling]?.querySelector(".row-link").focus();
}
