// From a run's time to a place on its timeline. Hours of waiting would squeeze the work to nothing, so they are cut.

const CUT_SHARE = 0.07; // of the time at work: the width that a cut is drawn with
const SLOWEST_REPLY = 120; // seconds: a model's step is in the journal only once it is over

export const endOf = (span) => span.start + span.seconds;

/** `at(time)` is from 0 to 1. `stretches` are the times at work, and `cuts` the long idle times between them. */
export function clockOf(spans) {
  const start = spans[0].start;
  const end = spans.reduce((latest, span) => Math.max(latest, endOf(span)), start);
  const isAnswering = (gap) => spans[0].status === "running" && gap.to === end && end - gap.from < SLOWEST_REPLY;
  const gaps = idleTimes(spans, start, end).filter((gap) => !isAnswering(gap));
  const busy = Math.max(
    gaps.reduce((left, gap) => left - (gap.to - gap.from), end - start),
    0.001,
  );
  const cuts = gaps.filter((gap) => gap.to - gap.from > Math.max(busy / 2, 0.25));
  const kept = Math.max(
    cuts.reduce((left, cut) => left - (cut.to - cut.from), end - start),
    0.001,
  );
  const width = kept * CUT_SHARE;
  const length = kept + width * cuts.length;

  function at(time) {
    let place = time - start;
    for (const { from, to } of cuts) {
      if (time > from) place -= (Math.min(time, to) - from) * (1 - width / (to - from));
    }
    return Math.min(Math.max(place / length, 0), 1);
  }

  const stretches = [start, ...cuts.map((cut) => cut.to)].map((from, index) => ({
    from,
    to: cuts[index]?.from ?? end,
  }));
  return { at, start, length, cuts, stretches };
}

function idleTimes(spans, start, end) {
  const held = new Set(spans.filter((span) => span.kind === "wait").map((span) => span.parent));
  const atWork = [];
  for (const span of spans) {
    const began = span.began ?? span.start;
    // A call that waited is at work only once it has been let through and has returned.
    const isTool =
      span.kind === "call" && span.role !== "child" && (!held.has(span.id) || (span.began && span.status === "ok"));
    if (isTool || span.kind === "model" || span.kind === "compaction") atWork.push([began, endOf(span)]);
    else atWork.push([span.start, span.start]);
  }
  const gaps = [];
  let reached = start;
  for (const [from, to] of [...atWork.sort((a, b) => a[0] - b[0]), [end, end]]) {
    if (from > reached) gaps.push({ from: reached, to: from });
    reached = Math.max(reached, to);
  }
  return gaps;
}
