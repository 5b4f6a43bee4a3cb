// The timeline: a lane for each agent, with a row for each of its tasks that ran at once, and a line for each crossing.

import { clockOf, endOf } from "./clock.js";
import { fill, h } from "./dom.js";
import { duration, roundStep } from "./format.js";
import { chip, toneOf } from "./parts.js";
import { nameOf } from "./steps.js";

const ROW = 44;
const MOST_ZOOM = 512;
const LEGEND = { model: "model", call: "tool", wait: "waiting", compaction: "compaction" };
const share = (part) => `${(100 * part).toFixed(4)}%`;

export function timeline(hue, onSelect) {
  const names = h("div.lane-names");
  const ticks = h("div.ticks");
  const marks = h("div.marks", { onmousedown: (event) => pick(event.target.closest("[data-span]")) });
  const canvas = h("div.canvas", ticks, marks);
  const scroller = h(
    "div.lanes",
    { onwheel, onscroll: drawTicks, tabindex: 0, "aria-label": "Timeline" },
    names,
    canvas,
  );
  const zoomButton = (label, sign, factor) =>
    h("button.quiet", { "aria-label": label, title: label, onclick: () => zoomBy(factor) }, sign);
  const legend = Object.entries(LEGEND).map(([kind, label]) => h("span.key", h(`i.mark.${kind}`), label));
  const foot = h(
    "footer",
    legend,
    h("span.key", h("i.pin"), "boundary"),
    zoomButton("Zoom out", "−", 1 / 2),
    zoomButton("Zoom in", "+", 2),
  );
  let clock;
  let chosen;
  let zoom = 1;

  const pick = (mark) => mark && onSelect(mark.dataset.span);

  function draw(trace) {
    clock = clockOf(trace.spans);
    const { lanes, rows } = layLanes(trace.spans);
    fill(
      names,
      lanes.map((lane) =>
        h("div", { style: { height: `${lane.rows * ROW}px` }, title: lane.agent }, chip(lane.agent, hue)),
      ),
    );
    fill(
      marks,
      lanes.map((lane) => h("div.lane", { style: { height: `${lane.rows * ROW}px` } })),
      clock.cuts.map((cut) =>
        h("div.cut", { style: extent(cut.from, cut.to) }, h("span", duration(cut.to - cut.from))),
      ),
      trace.spans.filter((span) => rows.has(span.id)).map((span) => mark(span, rows.get(span.id))),
      crossings(trace.spans, rows),
    );
    drawTicks();
    if (chosen) select(chosen, false);
  }

  const extent = (from, to) => ({ left: share(clock.at(from)), width: share(clock.at(to) - clock.at(from)) });

  function mark(span, row) {
    const classes = ["div.mark", span.kind, hue(span.agent), toneOf(span.status), span.role === "child" && "child"];
    const style = { ...extent(span.began ?? span.start, endOf(span)), top: `${row * ROW}px` };
    const label = span.kind === "agent" || span.role === "child" ? "" : nameOf(span);
    const title = `${nameOf(span)} · ${duration(span.seconds)}`;
    return h(classes.filter(Boolean).join("."), { style, title, "data-span": span.id }, label && h("span", label));
  }

  function crossings(spans, rows) {
    const latest = new Map(); // the last piece of work of each agent, under each parent
    return spans.map((span) => {
      if (span.kind !== "agent") return null;
      const from = rows.get(latest.get(`${span.parent} ${span.sender}`) ?? span.parent);
      const to = rows.get(span.id);
      latest.set(`${span.parent} ${span.agent}`, span.id);
      if (from == null || !span.sender) return null;
      const left = share(clock.at(span.start));
      const label = `${span.via} from ${span.sender} to ${span.agent}`;
      const pin = { style: { left, top: `${(to + 0.5) * ROW}px` }, title: label };
      const style = { left, top: `${(Math.min(from, to) + 0.5) * ROW}px`, height: `${Math.abs(to - from) * ROW}px` };
      const tone = span.via === "rejection" ? "refused" : hue(span.agent);
      return [
        h(`div.wire.${tone}`, { style }),
        h(`i.pin.${tone}`, { ...pin, "data-span": span.id }, span.crossing ?? "↩"),
      ];
    });
  }

  /** Only those in view, since there is no end to them at full zoom. */
  function drawTicks() {
    const width = canvas.clientWidth;
    if (!width) return;
    const step = roundStep((110 * clock.length) / width);
    const drawn = [];
    for (const { from, to } of clock.stretches) {
      for (let time = from; time <= to; time += step) {
        const x = clock.at(time) * width;
        const isInView = x > scroller.scrollLeft - 110 && x < scroller.scrollLeft + scroller.clientWidth;
        if (isInView && (clock.at(to) - clock.at(time)) * width > 64) {
          drawn.push(h("span", { style: { left: `${x}px` } }, tickLabel(time, from, step)));
        }
      }
    }
    fill(ticks, drawn);
  }

  /** After a cut of hours, only the time since the cut tells two ticks apart. */
  function tickLabel(time, from, step) {
    if (time === from) return duration(from - clock.start);
    const since = step < 1 && time - from >= 1 ? `${+(time - from).toFixed(3)} s` : duration(time - from);
    return from === clock.start ? since : `+${since}`;
  }

  function zoomBy(factor, x = (scroller.clientWidth - names.offsetWidth) / 2) {
    const fixed = (scroller.scrollLeft + x) / canvas.clientWidth;
    zoom = Math.min(Math.max(zoom * factor, 1), MOST_ZOOM);
    canvas.style.width = share(zoom);
    scroller.scrollLeft = fixed * canvas.clientWidth - x;
    drawTicks();
  }

  function onwheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomBy(2 ** (-event.deltaY / 200), event.clientX - names.getBoundingClientRect().right);
  }

  function select(span, reveal) {
    chosen = span;
    for (const it of marks.querySelectorAll(".selected")) it.classList.remove("selected");
    const current = marks.querySelectorAll(`[data-span="${span.id}"]`);
    for (const it of current) it.classList.add("selected");
    if (reveal) [...current].at(-1)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  new ResizeObserver(drawTicks).observe(scroller);
  return { element: h("div.card.timeline", scroller, foot), draw, select };
}

/** The lanes in order of appearance, and the row of every span that is in one. */
function layLanes(spans) {
  const lanes = new Map();
  const work = spans.filter((span) => span.kind === "agent").sort((a, b) => a.seq - b.seq);
  const rowInLane = work.map((span) => {
    const busyUntil = lanes.get(span.agent) ?? lanes.set(span.agent, []).get(span.agent);
    const free = busyUntil.findIndex((time) => time <= span.start + 0.0001);
    const row = free < 0 ? busyUntil.length : free;
    busyUntil[row] = endOf(span);
    return row;
  });
  const tops = new Map();
  [...lanes].reduce((top, [agent, busyUntil]) => tops.set(agent, top) && top + busyUntil.length, 0);
  const rows = new Map(work.map((span, index) => [span.id, tops.get(span.agent) + rowInLane[index]]));
  for (const span of spans) {
    if (span.kind !== "agent" && rows.has(span.parent)) rows.set(span.id, rows.get(span.parent));
  }
  return { lanes: [...lanes].map(([agent, busyUntil]) => ({ agent, rows: busyUntil.length })), rows };
}
