// One run. `source` gives what the trace leaves out, from a server or from the file.

import { contextChart } from "./context.js";
import { fill, h, refill } from "./dom.js";
import { count, date, dollars, duration } from "./format.js";
import { teamReport } from "./graph.js";
import { inspector } from "./inspector.js";
import { badge, figure, palette } from "./parts.js";
import { address, remember, setTitle } from "./shell.js";
import { stepList } from "./steps.js";
import { timeline } from "./timeline.js";

const TABS = { "": "Timeline", team: "Team", context: "Context" };

export function runView(trace, query, source) {
  const hue = palette();
  const head = h("div.run-head");
  const body = h("div.run-body");
  const [lanes, steps, details] = [timeline(hue, select), stepList(hue, select), inspector(hue, source.span)];
  const traced = [lanes.element, h("div.split", steps.element, details.element)];
  let tab = Object.hasOwn(TABS, query.tab) ? query.tab : "";
  let selected = query.span;

  function select(id) {
    selected = id;
    choose("");
    show({ reveal: true });
  }

  function choose(wanted) {
    remember(address("runs", trace.id, { span: selected, tab: wanted }));
    if (tab === wanted) return;
    tab = wanted;
    drawHead();
    drawBody();
  }

  function show({ reveal }) {
    const span = trace.spans.find((it) => it.id === selected) ?? mostTelling(trace);
    selected = span.id;
    lanes.select(span, reveal);
    steps.select(span, reveal);
    details.show(span);
  }

  function drawHead() {
    const tabs = Object.entries(TABS).map(([name, label]) =>
      h("button", { "aria-pressed": `${name === tab}`, "data-key": label, onclick: () => choose(name) }, label),
    );
    refill(
      head,
      h(
        "div.title",
        badge(trace.status),
        h("h1", { title: trace.input }, trace.input || trace.id),
        source.actions?.(trace),
      ),
      h(
        "div.facts",
        h("div.tabs", tabs),
        h("p.muted", "Run ", h("code", trace.id), " · thread ", source.thread, ` · ${date(trace.spans[0].start)}`),
        totals(trace.spans[0]),
      ),
      trace.failure && failureNotice(trace.failure, select),
    );
  }

  async function drawBody() {
    const drawing = tab;
    if (tab === "") return fill(body, traced);
    const content =
      tab === "team" ? teamReport(trace.stats, trace.root, [], hue) : contextChart(await source.context(), hue);
    if (tab === drawing) fill(body, content);
  }

  function draw({ reveal }) {
    drawHead();
    lanes.draw(trace);
    steps.draw(trace.spans);
    show({ reveal });
  }

  function update(newer) {
    const hasNews = newer.last_seq !== trace.last_seq;
    trace = newer;
    if (!hasNews) return lanes.draw(trace);
    draw({ reveal: false });
    if (tab) drawBody();
  }

  setTitle(trace.input || trace.id);
  draw({ reveal: true });
  drawBody();
  return { element: h("div.run-view", head, source.requests, body), update };
}

/** What to show before anything is chosen: where the run failed, or else its first boundary. */
const mostTelling = ({ spans, failure }) =>
  spans.find((span) => span.id === failure?.span) ?? spans.find((span) => span.crossing === 1) ?? spans[0];

function totals({ subtree: used }) {
  const uses = ["work", "coordination", "waiting"].filter((use) => use === "work" || used[use] > 0);
  return h(
    "div.figures",
    uses.map((use) => figure(use, duration(used[use]))),
    figure("model calls", count(used.model_calls)),
    figure("tokens", count(used.tokens)),
    figure("cost", dollars(used.cost)),
  );
}

const failureNotice = ({ agent, step, cause, span }, select) =>
  h(
    "div.notice.bad",
    h("p", h("strong", `${agent} failed at step ${step}: `), cause),
    h("button", { "data-key": "failure", onclick: () => select(span) }, "Show what it was given"),
  );
