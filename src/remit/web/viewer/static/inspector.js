// One span in full. For a boundary, that is the brief beside the request that its receiver got.

import { briefParts } from "./brief.js";
import { fill, h } from "./dom.js";
import { count, dollars, duration, plural } from "./format.js";
import { badge, block, chip, fields, section, toast } from "./parts.js";
import { requestParts } from "./request.js";
import { nameOf } from "./steps.js";

const OUTCOMES = { output: "Output", question: "Question", reason: "Reason for rejecting" };

export function inspector(hue, load) {
  const element = h("div.card.inspector", { role: "region", "aria-label": "Details" });
  let wanted;
  let shown;
  let isLoading = false;

  /** One load at a time, so that a key held down does not queue up hundreds. */
  async function show(span) {
    wanted = span;
    if (isLoading || versionOf(span) === shown) return;
    isLoading = true;
    try {
      const { detail, request } = await load(span.id);
      const columns = COLUMNS_OF[span.kind](detail, request, span).filter(Boolean);
      fill(element, heading(span, hue), h("div.columns", columns));
      shown = versionOf(span);
    } catch (error) {
      toast(error.message);
    }
    isLoading = false;
    if (wanted !== span) show(wanted);
  }
  return { element, show };
}

/** A live run redraws often, and a reader must keep their place unless there is something new to read. */
const versionOf = (span) => `${span.id} ${span.status} ${span.own?.model_calls > 0}`;

function heading(span, hue) {
  const used = span.subtree;
  const hasChildren = span.kind === "agent" && used.model_calls > span.own.model_calls;
  const facts = [
    span.kind === "agent" ? span.via : span.kind === "model" ? span.name : span.role,
    duration(span.seconds),
    used?.model_calls && `${count(used.tokens)} tokens${hasChildren ? ` (${count(span.own.tokens)} its own)` : ""}`,
    used?.model_calls && used.cost != null && dollars(used.cost),
  ];
  const title =
    span.kind === "agent"
      ? [span.sender && [chip(span.sender, hue), h("span.muted", "→")], chip(span.agent, hue)]
      : [span.kind !== "run" && chip(span.agent, hue), h("span", nameOf(span))];
  const copy = h("button.quiet", { onclick: () => copyLink(span) }, "Copy link");
  return h("header", h("h2", title), badge(span.status), h("span.muted", facts.filter(Boolean).join(" · ")), copy);
}

async function copyLink(span) {
  const link = `${location.href.split("?")[0]}?span=${span.id}`;
  await navigator.clipboard?.writeText(link);
  toast(navigator.clipboard ? "The link is copied." : link);
}

const column = (title, note, ...body) =>
  h(
    "div.column",
    { tabindex: 0, role: "group", "aria-label": title },
    h("h3.column-title", title, note && h("span.muted", note)),
    body,
  );

const outcomeOf = (detail) => [
  Object.entries(OUTCOMES).map(([key, title]) => detail[key] != null && section(title, block(detail[key]))),
  detail.failure && section("Failure", block(detail.failure.cause)),
];

const requestColumn = (title, request) =>
  column(
    title,
    `${plural(request.messages.length, "message")} · ${plural(request.tools.length, "tool")}`,
    requestParts(request),
  );

const COLUMNS_OF = {
  run: (detail) => [
    column(
      "Input",
      "",
      block(detail.input),
      Object.keys(detail.metadata).length > 0 && section("Metadata", fields(detail.metadata)),
    ),
    column("Outcome", "", outcomeOf(detail)),
  ],
  agent: (detail, request, span) => [
    column(
      detail.brief ? "The brief" : "The message",
      `about ${count(detail.tokens)} tokens`,
      detail.brief ? briefParts(detail.brief) : block(detail.text),
      outcomeOf(detail),
    ),
    request
      ? requestColumn(`The exact request that ${span.agent} got`, request)
      : column(`What ${span.agent} was shown`, "no model has replied to it", block(detail.text)),
  ],
  model: (detail, request) => [
    column(
      "The reply",
      `step ${detail.step}${detail.truncated ? " · cut off" : ""}`,
      detail.text && block(detail.text),
      detail.calls.length > 0 && section("Calls", block(detail.calls.join("\n"))),
    ),
    requestColumn("The exact request", request),
  ],
  call: (detail) => [
    column("Arguments", detail.attempts > 1 && `${detail.attempts} attempts`, fields(detail.arguments)),
    column(
      "Result",
      [detail.ref, detail.private && "private"].filter(Boolean).join(" · "),
      detail.result == null ? h("p.muted", "None yet.") : block(detail.result),
    ),
  ],
  wait: (detail, _, span) => [
    column(
      "Request",
      detail.request,
      detail.question ? block(detail.question) : h("p.muted", "It is about the call just above it."),
    ),
    column(
      "Decision",
      detail.by && `by ${detail.by}`,
      span.end ? [badge(span.status), detail.text && section("Text", block(detail.text))] : h("p.muted", "None yet."),
    ),
  ],
  compaction: (detail, _, span) => [column("The summary that replaced older turns", span.summary, block(detail.text))],
  note: (detail) => [column("Text", "", block(detail.text))],
};
