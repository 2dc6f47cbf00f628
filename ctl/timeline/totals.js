// CPU time in a stretch, by thread and by process. As in the cpu report, slices are clipped to the
// stretch, and one that has not ended adds nothing.

/** @typedef {{thread: ?ThreadRow, ns: number, slices: number}} Total */

const ROWS_AT_FIRST = 50;

/**
 * A total with no thread is of those that the daemon left unnamed.
 * @param {number} start
 * @param {number} end
 * @param {?Set<number>} cpuTracks  Only these, if given.
 */
function sumCpuTime(start, end, cpuTracks) {
  /** @type {Map<?number, Total>[]} */
  const [threads, processes] = [new Map(), new Map()];
  /** @type {(totals: Map<?number, Total>, key: ?number, part: Total) => void} */
  const add = (totals, key, part) => {
    const total = totals.get(key);
    if (!total) {
      totals.set(key, { ...part });
    } else {
      total.ns += part.ns;
      total.slices += part.slices;
    }
  };
  for (const { offset_ns, utid, cpu_ns } of data.totals) {
    if (offset_ns < start || offset_ns >= end) continue;
    add(threads, utid, { thread: utid === null ? null : threadOf(utid), ns: cpu_ns, slices: 0 });
  }
  for (const { track, offset_ns, dur_ns, utid } of data.slices) {
    if (dur_ns === null || (cpuTracks && !cpuTracks.has(track))) continue;
    const ns = Math.min(offset_ns + dur_ns, end) - Math.max(offset_ns, start);
    const counts = dur_ns === 0 ? offset_ns >= start && offset_ns < end : ns > 0;
    if (!counts || threadOf(utid).is_idle) continue;
    add(threads, utid, { thread: threadOf(utid), ns, slices: 1 });
  }
  threads.forEach((total) => add(processes, total.thread ? total.thread.upid : -1, total));
  const sorted = (/** @type {Map<?number, Total>} */ totals) =>
    [...totals.values()].sort((a, b) => b.ns - a.ns);
  return { threads: sorted(threads), processes: sorted(processes) };
}

/**
 * How long any stage of a GPU track ran.
 * @param {Track} track
 * @param {Stretch} range
 */
function gpuBusyTime(track, range) {
  const stages = itemsOf(track).filter((item) => item.end > range.start && item.start < range.end &&
    item.stage && item.stage.queue_text !== null).sort((a, b) => a.start - b.start);
  let [busy, until] = [0, range.start];
  for (const { start, end } of stages) {
    busy += Math.max(Math.min(end, range.end) - Math.max(start, until), 0);
    until = Math.max(until, end);
  }
  return busy;
}

/** @param {number} ns */
function timeCell(ns) {
  return Object.assign(make("td", duration(ns)), { title: `${ns} ns` });
}

/**
 * A click on the row dims everything else.
 * @param {Total} total
 * @param {boolean} isProcess
 * @param {number} whole
 * @param {number} largest
 */
function totalRow({ thread, ns, slices }, isProcess, whole, largest) {
  const color = !thread ? NEUTRAL : isProcess ? processColor(thread.upid) : threadColor(thread);
  const name = !thread ? "Threads that ran little"
    : isProcess ? processName(thread) || "Threads of no known process" : threadName(thread);
  const owner = thread && !isProcess && thread.process ? ` ${thread.process}` : "";
  const share = make("div");
  Object.assign(share.style, { width: percent(ns / largest), background: color });
  const row = make("tr", make("td", swatch(color), make("span.name", name),
    make("span.faint", owner)), timeCell(ns), make("td", percent(ns / whole)),
  make("td", make("div.bar", share)), make("td", slices ? slices.toLocaleString("en") : ""));
  row.onclick = () => {
    view.filter = thread && ((item) => {
      const other = threadIn(item);
      return other ? (isProcess ? other.upid === thread.upid : other === thread)
        : item.lane.track.row.upid === thread.upid;
    });
    redraw();
  };
  return row;
}

/**
 * @param {Total[]} totals
 * @param {"Thread"|"Process"} subject
 */
function totalsTable(totals, subject) {
  const whole = totals.reduce((sum, total) => sum + total.ns, 0) || 1;
  const rows = (/** @type {number} */ count) => totals.slice(0, count).map(
    (total) => totalRow(total, subject === "Process", whole, totals[0].ns || 1));
  const body = make("tbody", ...rows(ROWS_AT_FIRST));
  if (totals.length > ROWS_AT_FIRST) {
    body.append(make("tr", make("td", link(`Show all ${totals.length}`, () => {
      body.replaceChildren();
      for (const row of rows(Infinity)) body.append(row);
    }))));
  }
  const names = [subject, "CPU time", "Share", "", data.window.totals_step_ns ? "" : "Slices"];
  const head = make("thead", make("tr", ...names.map((name) => make("th", name))));
  return make(`table.by-${subject.toLowerCase()}`, head, body);
}

/**
 * @param {Stretch} range
 * @param {string} chosen
 */
function cpuChooser(range, chosen) {
  const rows = tracksOfKind("cpu").map((track) => track.row);
  const names = ["All CPUs", ...new Set(rows.map((row) => row.cluster || "")),
    ...rows.map((row) => row.name)].filter((name) => name);
  const chooser = /** @type {HTMLSelectElement} */ (
    make("select", ...names.map((name) => make("option", name))));
  chooser.value = chosen;
  chooser.onchange = () => showTotals(range, chooser.value);
  return chooser;
}

/**
 * What keeps the totals from being the whole truth.
 * @param {Stretch} range
 * @param {Total[]} threads
 */
function caveats(range, threads) {
  const step = data.window.totals_step_ns;
  const touches = (/** @type {Item} */ item) => item.start < range.end && item.end >= range.start;
  const isOpen = (/** @type {Item} */ item) => item.slice && item.slice.dur_ns === null;
  const hasUnnamed = threads.some((total) => !total.thread);
  return [
    step && `The selection was widened to whole steps of ${duration(step)}` +
      (hasUnnamed ? "." : ", for which these totals are exact."),
    hasUnnamed && "These totals are not exact: in each step the threads that ran least are " +
      "counted together, so any other row may be short by up to their time.",
    tracksOfKind("cpu").flatMap(itemsOf).some((item) => isOpen(item) && touches(item)) &&
      "Slices that have not ended are not counted.",
    tracksOfKind("loss").flatMap(itemsOf).some(touches) && "Data was lost in this stretch.",
  ].filter((text) => text).join(" ");
}

/**
 * @param {Stretch} range
 * @param {string} chosen  A CPU's name, a cluster, or all.
 */
function showTotals(range, chosen = "All CPUs") {
  const cpus = tracksOfKind("cpu").map((track) => track.row).filter(
    (row) => chosen === "All CPUs" || chosen === row.cluster || chosen === row.name);
  const { threads, processes } =
    sumCpuTime(range.start, range.end, new Set(cpus.map((row) => row.track)));
  const length = range.end - range.start;
  const cpuTime = threads.reduce((sum, total) => sum + total.ns, 0);
  const summary = tracksOfKind("gpu").map((track) => ({ track, ns: gpuBusyTime(track, range) }))
    .filter(({ ns }) => ns > 0).sort((a, b) => b.ns - a.ns).slice(0, 8)
    .map(({ track, ns }) => `${track.row.name} ${percent(ns / length)}`);
  if (cpus.length) {
    const load = percent(cpuTime / length / cpus.length);
    summary.unshift(`${duration(cpuTime)} of CPU time, ${load} of ${counted(cpus.length, "CPU")}`);
  }
  showPanel(
    make("div.heading", make("h2", `${duration(length)} selected`),
      make("span.faint.bounds",
        `--since ${traceTime(range.start)} --until ${traceTime(range.end)}`),
      cpus.length && !data.window.totals_step_ns ? cpuChooser(range, chosen) : ""),
    make("p", summary.join("  ·  ")),
    make("p.faint", cpus.length ? caveats(range, threads) : "The window has no scheduling data."),
    make("div.columns", ...cpus.length
      ? [totalsTable(threads, "Thread"), totalsTable(processes, "Process")] : []));
}

/**
 * The stretch that can be totalled exactly.
 * @param {Stretch} stretch
 */
function snapped({ start, end }) {
  const step = data.window.totals_step_ns || 1;
  return { start: Math.max(Math.floor(start / step) * step, 0),
    end: Math.min(Math.ceil(end / step) * step, data.window.dur_ns) };
}

/** @param {Stretch} stretch */
function selectRange(stretch) {
  select(null);
  const range = snapped(stretch);
  if (range.end <= range.start) return;
  view.range = range;
  showTotals(range);
}
