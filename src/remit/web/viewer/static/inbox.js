// What runs are waiting for, and the buttons that decide it.

import { get, keepFresh, path, post } from "./api.js";
import { fill, h } from "./dom.js";
import { ago, date } from "./format.js";
import { block, empty, fields, toast } from "./parts.js";
import { address, setTitle } from "./shell.js";

const KINDS = {
  approval: {
    label: "Approval",
    says: "wants to call",
    hint: "Reason, if you deny it",
    verdicts: { approve: "Approve", deny: "Deny" },
  },
  question: { label: "Question", says: "asks", hint: "Your answer", verdicts: { answer: "Answer", deny: "Decline" } },
  unknown_outcome: {
    label: "Unknown outcome",
    says: "may or may not have completed",
    hint: "What it did, if it took effect",
    verdicts: { answer: "Record what happened", retry: "Run it again", deny: "Give up" },
  },
};
const LISTED = 100;

export async function inboxPage({ signal }) {
  const requests = requestList({ withLinks: true });
  const note = h("div");

  async function refresh() {
    const { items, next } = await get("pending", { limit: LISTED });
    requests.show(items);
    fill(
      note,
      !items.length && empty("Nothing is waiting", "Approvals and questions appear here as runs ask for them."),
    );
    if (next) fill(note, h("p.muted", `These are the oldest ${LISTED}. More follow as you decide them.`));
  }

  setTitle("Inbox");
  await refresh();
  keepFresh(signal, 1000, refresh);
  return h("div.page.narrow", h("h1", "Inbox"), requests.element, note);
}

/** Cards are kept rather than redrawn, so that a refresh loses nothing that is being typed. */
export function requestList({ withLinks }) {
  const element = h("div.requests");
  const cards = new Map();

  function show(requests) {
    const ids = new Set(requests.map((request) => request.id));
    for (const [id, card] of cards) {
      if (!ids.has(id) && cards.delete(id)) card.remove();
    }
    for (const request of requests) {
      if (!cards.has(request.id)) cards.set(request.id, element.appendChild(requestCard(request, withLinks)));
    }
  }
  return { element, show };
}

function requestCard(request, withLinks) {
  const kind = KINDS[request.kind];
  // Enter may send an answer, but never approves: the field beside Approve is for a reason to deny.
  const onkeydown = (event) => event.key === "Enter" && !event.isComposing && kind.verdicts.answer && decide("answer");
  const input = h("input", { placeholder: kind.hint, "aria-label": kind.hint, onkeydown });
  const buttons = Object.entries(kind.verdicts).map(([verdict, label], index) =>
    h(index ? "button" : "button.primary", { onclick: () => decide(verdict) }, label),
  );
  const controls = h("fieldset", input, buttons);

  async function decide(verdict) {
    const text = input.value.trim();
    if (verdict === "answer" && !text) return input.focus();
    const body = { answer: { text }, deny: text ? { reason: text } : {} }[verdict];
    controls.disabled = true;
    try {
      const { not_continued } = await post(`${path("pending", request.id)}/${verdict}`, { ...body, by: "viewer" });
      toast(
        not_continued
          ? `Your decision is recorded. ${not_continued}`
          : "Your decision is recorded, and the run goes on.",
      );
      dispatchEvent(new Event("decided"));
    } catch (error) {
      toast(error.message);
      controls.disabled = false;
    }
  }

  return h(
    "article.card.request",
    h(
      "header",
      h("span.badge.waiting", kind.label),
      h("span.asks", h("strong", request.path.join(" › ")), ` ${kind.says} `, request.tool && h("code", request.tool)),
      withLinks && h("a", { href: address("runs", request.run_id) }, "Open run"),
      h("span.muted", { title: date(request.since) }, ago(request.since)),
    ),
    request.question == null ? fields(request.arguments ?? {}) : h("div.prose", block(request.question)),
    controls,
  );
}
