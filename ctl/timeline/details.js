// What the page says about one item, in the tip and in the panel.

/** @typedef {[string, Node|string|number|null]} Fact  It is left out if it is null or empty. */
/** @typedef {{title: string, subtitle: string, value: string, facts: () => Fact[][]}} Story */

/** @type {Record<string, string>} */
const END_STATES = { "R": "runnable", "R+": "preempted", "S": "sleeping", "I": "idle",
  "D": "uninterruptible sleep", "DK": "uninterruptible sleep", "T": "stopped", "t": "traced",
  "X": "dead", "x": "dead", "Z": "exited" };

/** @type {Record<string, string>} */
const WAKERS = { preempted: "Nobody: it was preempted, and stayed runnable", irq: "An interrupt",
  idle: "An idle CPU, as for a timer or an interrupt", unknown: "Unknown" };

/**
 * @param {string} text
 * @param {() => void} action
 */
function link(text, action) {
  return Object.assign(make("button.link", text), { onclick: action });
}

/**
 * @param {string} text
 * @param {?Item} [item]
 */
function linkTo(text, item) {
  return item ? link(text, () => goTo(item)) : text;
}

/** @param {number} offset */
function moment(offset) {
  return make("span", sessionTime(offset, 1), make("span.faint", `  ts ${traceTime(offset)}`));
}

/**
 * @param {Item} item
 * @returns {Fact[]}
 */
function timing({ start, end, slice }) {
  const isOpen = slice && slice.dur_ns === null;
  const length = make("span", duration(end - start), make("span.faint", `  ${end - start} ns`));
  return [["Start", moment(start)], ["Duration", isOpen ? "Unknown: it has no end" : length]];
}

/**
 * @param {Item} item
 * @param {SliceRow} slice
 * @returns {Story}
 */
function sliceStory(item, slice) {
  const thread = threadOf(slice.utid);
  const [state, reason] = [textOf(slice.end_state_text), textOf(slice.reason_text)];
  const waker = slice.waker_utid === null ? null : threadOf(slice.waker_utid);
  const wokenAt = slice.wait_ns === null ? null : moment(item.start - slice.wait_ns);
  return {
    title: threadName(thread),
    subtitle: processName(thread),
    value: slice.dur_ns === null ? "not ended" : duration(slice.dur_ns),
    facts: () => [[
      ...timing(item),
      ["CPU", item.lane.track.row.name],
      ["Priority", slice.priority],
      ["End state", state in END_STATES ? `${state}: ${END_STATES[state]}` : state],
    ], [
      ["Woken by", waker ? linkTo(threadName(waker), wakerOf(item)) : WAKERS[reason]],
      ["Its process", waker && processName(waker)],
      ["Its CPU", slice.waker_cpu === null ? null : `Cpu ${slice.waker_cpu}`],
      [reason === "preempted" ? "Preempted at" : "Woken at", wokenAt],
      ["Waited for a CPU", slice.wait_ns === null ? null : duration(slice.wait_ns)],
    ]],
  };
}

/**
 * @param {Item} item
 * @param {StageRow} stage
 * @returns {Fact[]}
 */
function submissionFacts(item, stage) {
  const items = submissionOf(item).sort((a, b) => a.start - b.start);
  const isSubmit = (/** @type {Item} */ each) => each.stage && each.stage.queue_text === null;
  const submit = items.filter((each) => isSubmit(each) && each.start <= item.start).pop();
  const stages = items.filter((each) => !isSubmit(each) && each.start >= item.start);
  if (!isSubmit(item)) {
    return [["Submission", stage.submission_id || null],
      ["Submitted", submit ? linkTo(`${duration(item.start - submit.start)} before`, submit) : ""]];
  }
  return [["Submission", stage.submission_id || null], ["First stage",
    stages.length ? linkTo(`${duration(stages[0].start - item.start)} later`, stages[0]) : ""]];
}

/**
 * @param {Item} item
 * @param {StageRow} stage
 * @returns {Story}
 */
function stageStory(item, stage) {
  const args = textOf(stage.args_text).split("\n").map((line) => line.split("\t"));
  const isLog = item.lane.track.row.kind === "log";
  return {
    title: textOf(stage.name_text) || "Stage",
    subtitle: isLog ? args.map((arg) => arg[arg.length - 1]).join(": ")
      : processName(item.lane.track.row),
    value: isLog ? "" : `${duration(stage.dur_ns)}  ${textOf(stage.pass_text)}`,
    facts: () => [
      [...timing(item), ["Queue", textOf(stage.queue_text)], ...submissionFacts(item, stage)],
      [["Render pass", textOf(stage.pass_text)], ["Render target", textOf(stage.target_text)],
        ["Command buffer", textOf(stage.buffer_text)]],
      args.map((arg) => (arg.length > 1 ? [arg[0], arg.slice(1).join("\t")] : ["", arg[0]])),
    ],
  };
}

/**
 * Where its time went, which the page knows for the longest frames.
 * @param {FrameRow} frame
 * @param {?number} pid
 * @returns {Fact[][]}
 */
function splitFacts(frame, pid) {
  const split = data.splits.find((each) => each.offset_ns === frame.offset_ns &&
    each.dur_ns === frame.dur_ns && each.frame === frame.frame && each.pid === pid);
  if (!split) return [];
  const part = (/** @type {?number} */ ns) => (ns === null ? null
    : make("span", duration(ns), make("span.faint", `  ${percent(ns / (frame.dur_ns || 1))}`)));
  const late = split.overrun_ns;
  return [
    [["Running", part(split.running_ns)], ["Runnable", part(split.runnable_ns)],
      ["Blocked", part(split.blocked_ns)], ["Sleeping", part(split.sleeping_ns)],
      ["On the GPU", part(split.gpu_ns)]],
    [["Cause", split.cause],
      ["Deadline", late === null ? null : `${late > 0 ? "missed" : "met"} by ${
        duration(Math.abs(late))}`]],
  ];
}

/**
 * @param {Item} item
 * @param {FrameRow} frame
 * @returns {Story}
 */
function frameStory(item, frame) {
  const { row } = item.lane.track;
  return {
    title: `Frame ${frame.frame}${item.flaw ? `: ${item.flaw}` : ""}`,
    subtitle: row.name,
    value: duration(frame.dur_ns),
    facts: () => [[
      ...timing(item),
      ["Measures", row.kind === "frames" ? "The app's work, by FrameTimeline"
        : "From the previous present to this one"],
      ["CPU time", data.slices.length + data.totals.length
        ? link("Total it by thread", () => selectRange(item)) : ""],
      ["Jank type", textOf(frame.jank_type_text)],
    ], ...splitFacts(frame, row.pid)],
  };
}

/**
 * @param {Item} item
 * @param {SpanRow} span
 * @returns {Fact[]}
 */
function spanFacts(item, span) {
  const { row, style } = item.lane.track;
  const shown = (/** @type {?number} */ value) => (value === null ? "" : quantity(value, row.unit));
  if (style === "slices") return [[row.kind === "loss" ? "Losses" : "Messages", span.count]];
  if (style === "load") {
    const thread = span.utid === null ? null : threadOf(span.utid);
    return [["Busy", percent(loadOf(item))], ["Ran longest", thread && threadName(thread)],
      ["Its process", thread && processName(thread)], ["Slices", thread && span.count]];
  }
  if (row.kind === "frames" || row.kind === "presents") {
    return [["Longest", shown(span.max === null ? span.mean : span.max)],
      ["Shortest", shown(span.min)], ["Frames", span.count]];
  }
  return [[span.min === null ? "Value" : "Mean", shown(span.mean)], ["Least", shown(span.min)],
    ["Most", shown(span.max)], ["Exactly", span.min === null ? span.mean : null]];
}

/**
 * @param {Item} item
 * @returns {Story}
 */
function storyOf(item) {
  if (item.slice) return sliceStory(item, item.slice);
  if (item.stage) return stageStory(item, item.stage);
  if (item.frame) return frameStory(item, item.frame);
  const { row } = item.lane.track;
  const facts = spanFacts(item, /** @type {SpanRow} */ (item.span));
  return {
    title: trackName(item.lane.track),
    subtitle: processName(row),
    value: facts.slice(0, 3).filter(([, value]) => value).map((fact) => fact.join(" ")).join(", "),
    facts: () => [timing(item), [...facts, ["About", row.description]]],
  };
}

/** @param {Fact[]} facts */
function factList(facts) {
  return make("dl", ...facts.filter(([, value]) => value !== null && value !== "").flatMap(
    ([name, value]) => [make("dt", name), make("dd", value instanceof Node ? value : `${value}`)]));
}

/** @param {(Node|string)[]} contents */
function showPanel(...contents) {
  byId("details").replaceChildren(...contents);
  byId("panel").hidden = contents.length === 0;
  redraw();
}

/** @param {?Item} item */
function select(item) {
  const waker = item && wakerOf(item);
  Object.assign(view, { selected: item, range: null,
    related: waker ? [waker] : item ? submissionOf(item) : [] });
  applySearch();
  if (!item) {
    showPanel();
    return;
  }
  const story = storyOf(item);
  showPanel(
    make("div.heading", swatch(item.color), make("h2", story.title),
      make("span.faint", story.subtitle)),
    make("div.columns", ...story.facts().map(factList).filter((list) => list.firstChild)));
}

/** @param {?Item} [item] */
function goTo(item) {
  if (!item) return;
  select(item);
  reveal(item);
}

/**
 * @param {?Item} item
 * @param {MouseEvent} [event]
 */
function hover(item, event) {
  const tip = byId("tip");
  tip.hidden = !item;
  if (item !== view.hovered) redraw();
  view.hovered = item;
  if (!item || !event) return;
  const { title, subtitle, value } = storyOf(item);
  tip.replaceChildren(make("b", title), make("span.faint", subtitle), make("span", value));
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}
