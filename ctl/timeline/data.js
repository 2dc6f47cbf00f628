// The daemon's tables (docs/timeline.md), as rows. Every time is an offset from the window's start.
"use strict";

/**
 * @typedef {?number} TextId
 *
 * @typedef {{offset_ns: number, utid: ?number, cpu_ns: number}} TotalRow
 *
 * @typedef {{track: number, offset_ns: number, dur_ns: ?number, utid: number, priority: ?number,
 *   end_state_text: TextId, reason_text: TextId, wait_ns: ?number, waker_utid: ?number,
 *   waker_cpu: ?number}} SliceRow
 *
 * @typedef {{track: number, offset_ns: number, dur_ns: number, name_text: TextId,
 *   queue_text: TextId, submission_id: ?number, pass_text: TextId, target_text: TextId,
 *   buffer_text: TextId, args_text: TextId}} StageRow
 *
 * @typedef {{track: number, offset_ns: number, dur_ns: number, frame: ?number,
 *   flaw_text: TextId, jank_type_text: TextId}} FrameRow
 *
 * @typedef {{offset_ns: number, cause: string, dur_ns: number, frame: ?number, pid: ?number,
 *   overrun_ns: ?number, running_ns: ?number, runnable_ns: ?number, blocked_ns: ?number,
 *   sleeping_ns: ?number, gpu_ns: ?number}} SplitRow
 *
 * @typedef {{track: number, offset_ns: number, dur_ns: number, count: number, gaps_ns: number,
 *   mean: number, min: ?number, max: ?number, utid: ?number}} SpanRow
 *
 * @typedef {{track: number, kind: string, name: string, position: ?number, cluster: ?string,
 *   upid: ?number, pid: ?number, process: ?string, unit: ?string, description: ?string}} TrackRow
 *
 * @typedef {{utid: number, tid: ?number, thread: ?string, is_idle: number, upid: ?number,
 *   pid: ?number, process: ?string}} ThreadRow
 *
 * @typedef {{session: string, since: string, dur_ns: number, session_offset_ns: number,
 *   cpu_resolution_ns: number, totals_step_ns: number, gpu_resolution_ns: number,
 *   frames_resolution_ns: number, counters_resolution_ns: number, lacks_tracks: number,
 *   lacks_texts: number, lacks_args: number}} WindowRow
 */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Children that are strings become text, and never markup.
 * @param {string} tag  With any classes, as in "div.label.group".
 * @param {...(Node|string)} children
 */
function make(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  element.append(...children);
  return element;
}

/**
 * [N] stands for the cell before it, N more times.
 * @param {any[]} column
 */
function expanded(column) {
  /** @type {any[]} */
  const cells = [];
  for (const cell of column) {
    if (!Array.isArray(cell)) cells.push(cell);
    else for (let i = 0; i < cell[0]; i++) cells.push(cells[cells.length - 1]);
  }
  return cells;
}

/**
 * A column of offsets holds each one's difference from the one before.
 * @param {Record<string, any[]>} table
 * @returns {any[]}
 */
function rowsOf(table) {
  const names = Object.keys(table);
  const columns = Object.values(table).map(expanded);
  const blank = Object.fromEntries(names.map((name) => [name, null]));
  let offset = 0;
  return columns[0].map((_, index) => {
    /** @type {Record<string, any>} */
    const row = { ...blank };
    for (let i = 0; i < names.length; i++) row[names[i]] = columns[i][index];
    if ("offset_ns" in row) row.offset_ns = offset += row.offset_ns;
    return row;
  });
}

/**
 * @template T, K
 * @param {T[]} things
 * @param {(thing: T) => K} keyOf
 * @returns {Map<K, T[]>}
 */
function groupBy(things, keyOf) {
  const groups = new Map();
  for (const thing of things) {
    const group = groups.get(keyOf(thing));
    if (group) group.push(thing);
    else groups.set(keyOf(thing), [thing]);
  }
  return groups;
}

function loadTables() {
  const [totals, slices, stages, frames, splits, spans, tracks, threads, texts, [window]] =
    JSON.parse(byId("tables").textContent || "").map(rowsOf);
  return {
    totals: /** @type {TotalRow[]} */ (totals),
    slices: /** @type {SliceRow[]} */ (slices),
    stages: /** @type {StageRow[]} */ (stages),
    frames: /** @type {FrameRow[]} */ (frames),
    splits: /** @type {SplitRow[]} */ (splits),
    spans: /** @type {SpanRow[]} */ (spans),
    tracks: /** @type {TrackRow[]} */ (tracks),
    threads: new Map(/** @type {ThreadRow[]} */ (threads).map((row) => [row.utid, row])),
    texts: /** @type {{text: string}[]} */ (texts).map((row) => row.text),
    window: /** @type {WindowRow} */ (window),
  };
}

/** @type {ReturnType<typeof loadTables>} */
let data;

/** @param {TextId} id */
function textOf(id) {
  return id === null ? "" : data.texts[id];
}

/** @param {number} utid */
function threadOf(utid) {
  return /** @type {ThreadRow} */ (data.threads.get(utid));
}

/** @param {ThreadRow} thread */
function threadName(thread) {
  return `${thread.thread || "Thread"} [${thread.tid}]`;
}

/** @param {{process: ?string, pid: ?number}} owner */
function processName(owner) {
  return owner.pid === null ? "" : `${owner.process || "Process"} [${owner.pid}]`;
}
