// A run on a server: it follows the journal, and the run can be decided, cancelled, resumed and saved.

import { get, keepFresh, path, post, send } from "./api.js";
import { h } from "./dom.js";
import { requestList } from "./inbox.js";
import { toast } from "./parts.js";
import { runView } from "./run.js";
import { address } from "./shell.js";

export async function livePage({ name: id, query, signal }) {
  let trace = await get(path("viewer/trace", id));
  if (!trace) throw new Error("This run is queued, and has not begun.");
  let refreshed = performance.now();
  const requests = requestList({ withLinks: false });
  const action = (label, work) =>
    h("button", { "data-key": label, onclick: () => work().catch((error) => toast(error.message)) }, label);

  const view = runView(trace, query, {
    span: (span) => get(path("viewer/span", id), { id: span }),
    context: () => get(path("viewer/context", trace.thread)),
    thread: h("a", { href: address("threads", trace.thread), "data-key": "thread" }, trace.thread),
    requests: requests.element,
    actions: ({ status, failure }) => [
      isUnfinished(status) && action("Cancel run", cancel),
      ["outage", "mismatch"].includes(failure?.kind) && action("Resume", () => post(`${path("runs", id)}/resume`)),
      action("Save as HTML", () => download(id)),
    ],
  });

  async function cancel() {
    if (confirm("Cancel this run? It cannot be resumed afterwards.")) await post(`${path("runs", id)}/cancel`);
  }

  async function refresh() {
    const newer = await get(path("viewer/trace", id), { seen: trace.last_seq });
    const passed = (performance.now() - refreshed) / 1000;
    refreshed = performance.now();
    if (signal.aborted) return;
    if (newer || trace.status === "running") view.update((trace = newer ?? aged(trace, passed)));
    await showRequests();
  }

  async function showRequests() {
    const pending = isUnfinished(trace.status) ? (await get("pending", { thread: trace.thread })).items : [];
    requests.show(pending.filter((request) => request.run_id === id));
  }

  await showRequests();
  keepFresh(signal, 500, refresh);
  return view.element;
}

const isUnfinished = (status) => status === "running" || status === "waiting";

/** What is still going on grows between one event and the next. */
const aged = (trace, seconds) => ({
  ...trace,
  spans: trace.spans.map((span) => (span.end == null ? { ...span, seconds: span.seconds + seconds } : span)),
});

async function download(id) {
  const href = URL.createObjectURL(await (await send(path("viewer/export", id))).blob());
  h("a", { href, download: `run-${id}.html` }).click();
  URL.revokeObjectURL(href);
}
