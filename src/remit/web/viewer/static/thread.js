// A thread: the size of its context over time, its pinned feedback and its conversation.

import { get, path } from "./api.js";
import { contextChart } from "./context.js";
import { h } from "./dom.js";
import { ago, date } from "./format.js";
import { block, chip, palette, section } from "./parts.js";
import { address, setTitle } from "./shell.js";

export async function threadPage({ name, query }) {
  const [{ messages, feedback, next }, points] = await Promise.all([
    get(path("threads", name), { limit: 20, cursor: query.cursor }),
    get(path("viewer/context", name)),
  ]);
  const hue = palette();
  const said = (message) =>
    h(
      "div.said",
      message.role === "user" ? h("strong", "User") : chip(message.agent, hue),
      h("div.prose", block(message.content)),
      h("a.muted", { href: address("runs", message.run_id), title: date(message.at) }, ago(message.at)),
    );
  setTitle(name);
  return h(
    "div.page",
    h(
      "div.title",
      h("h1", h("span.muted", "Thread "), name),
      h("a.button", { href: address("runs", "", { thread: name }) }, "Its runs"),
    ),
    h(
      "div.report",
      contextChart(points, hue),
      feedback.length > 0 &&
        section(
          "Feedback",
          h(
            "div.card",
            feedback.map((it) =>
              h("div.said", h("strong", it.pin ? "Pinned" : "For one run"), h("div.prose", block(it.text))),
            ),
          ),
        ),
      section("Conversation", h("div.card", messages.map(said))),
    ),
    h("div.pager", next && h("a.button", { href: address("threads", name, { cursor: next }) }, "Earlier turns")),
  );
}
