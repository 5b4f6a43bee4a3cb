// A team over many runs.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count, dollars, duration, percent } from "./format.js";
import { teamReport } from "./graph.js";
import { empty, figure, palette } from "./parts.js";
import { address, setTitle } from "./shell.js";

const SPANS = { 100: "Last 100 runs", 1000: "Last 1,000 runs", all: "All runs" };

export async function teamPage({ query }) {
  const last = query.last ?? "1000";
  const { root, roots, declared, stats } = await get("viewer/team", { root: query.root, last: last !== "all" && last });
  setTitle("Team");
  if (!root)
    return h("div.page", h("h1", "Team"), empty("No team yet", "It is drawn from runs, and this store has none."));

  const menu = (name, label, options, chosen) =>
    h(
      "select",
      {
        "aria-label": label,
        onchange: (event) => location.assign(address("team", "", { root, last, [name]: event.target.value })),
      },
      options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
    );
  return h(
    "div.page",
    h("h1", "Team"),
    h(
      "div.filters",
      menu(
        "root",
        "Root agent",
        [...new Set([root, ...roots])].map((name) => [name, name]),
        root,
      ),
      menu("last", "Runs", Object.entries(SPANS), last),
      h(
        "div.figures",
        figure("runs", count(stats.runs)),
        figure("success", percent(stats.success)),
        figure("median", duration(stats.latency?.p50)),
        figure("tokens", count(stats.tokens)),
        figure("cost", dollars(stats.cost)),
      ),
    ),
    teamReport(stats, root, declared, palette()),
  );
}
