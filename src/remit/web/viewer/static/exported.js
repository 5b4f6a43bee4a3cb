// The viewer in a file: one run, whose data is in the page.

import { fill, h, parseJson } from "./dom.js";
import { runView } from "./run.js";
import { place, startTheme } from "./shell.js";

const saved = parseJson(document.getElementById("data").textContent);

function savedSpan(id) {
  const { detail, step } = saved.spans[id];
  if (step == null) return { detail, request: null };
  const [instructions, tools, ...messages] = saved.requests[step].map((part) => parseJson(saved.parts[part]));
  return { detail, request: { instructions, tools, messages } };
}

function openSaved() {
  const source = { span: savedSpan, context: () => saved.context, thread: h("span", saved.trace.thread) };
  fill(document.querySelector("main"), runView(saved.trace, place().query, source).element);
}

startTheme();
addEventListener("hashchange", openSaved);
openSaved();
