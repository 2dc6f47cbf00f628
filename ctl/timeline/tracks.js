// Arranges the rows in groups of tracks. A track has lanes, and in a lane no two items overlap.

/**
 * @typedef {object} Item  It has one of the last four.
 * @property {number} start
 * @property {number} end
 * @property {string} color
 * @property {Lane} lane
 * @property {string} [flaw]  What is wrong with a frame.
 * @property {SliceRow} [slice]
 * @property {StageRow} [stage]
 * @property {FrameRow} [frame]
 * @property {SpanRow} [span]
 *
 * @typedef {{track: Track, items: Item[], top: number, height: number}} Lane
 *
 * @typedef {object} Track
 * @property {TrackRow} row
 * @property {Lane[]} lanes
 * @property {"slices"|"load"|"level"} style
 * @property {number} low  The range of a level.
 * @property {number} high
 * @property {number} top
 * @property {number} height
 * @property {?Group} group
 *
 * @typedef {{name: string, tracks: Track[], isOpen: boolean, top: number}} Group
 */

const GROUP_HEIGHT = 22;
const TRACK_PADDING = 2;
const TWO_LINES = 34;
const MOST_LANES = 24;
/** A group with more starts closed, unless it is the CPUs or all that there is. */
const MOST_TRACKS_OPEN = 48;
const CPUS_PER_MACHINE = 4096;

const GROUPS = [
  { name: "Data lost", kinds: ["loss"] },
  { name: "CPUs", kinds: ["cpu"] },
  { name: "GPU", kinds: ["gpu", "log"] },
  { name: "Frames", kinds: ["presents", "frames"] },
  { name: "GPU and Vulkan memory", kinds: ["memory"] },
  { name: "Counters", kinds: ["counter"] },
  { name: "Frequencies", kinds: ["frequency"] },
];

/** @type {Group[]} */
let groups = [];
/** @type {Track[]} */
let tracks = [];

/** @param {string} kind */
function tracksOfKind(kind) {
  return tracks.filter((track) => track.row.kind === kind);
}

/** @param {Track} track */
function itemsOf(track) {
  return track.lanes.flatMap((lane) => lane.items);
}

/**
 * @param {Track} track
 * @param {number} height
 */
function addLane(track, height) {
  /** @type {Lane} */
  const lane = { track, items: [], top: track.height - TRACK_PADDING, height };
  track.lanes.push(lane);
  track.height += height;
  return lane;
}

/**
 * @param {Lane} lane
 * @param {{offset_ns: number, dur_ns: ?number}} row
 * @param {string} color
 */
function addItem(lane, row, color) {
  const end = row.dur_ns === null ? data.window.dur_ns : row.offset_ns + row.dur_ns;
  /** @type {Item} */
  const item = { start: row.offset_ns, end, color, lane };
  lane.items.push(item);
  return item;
}

/**
 * The first of some lanes that is free by then, else a new one.
 * @param {Track} track
 * @param {Lane[]} lanes
 * @param {number} start
 */
function freeLane(track, lanes, start) {
  const free = lanes.find((lane) => lane.items[lane.items.length - 1].end <= start);
  if (free) return free;
  const isOfFrames = track.row.kind === "frames" || track.row.kind === "presents";
  if (lanes.length < MOST_LANES) lanes.push(addLane(track, isOfFrames ? 20 : 16));
  return lanes[lanes.length - 1];
}

/**
 * @param {Track} track
 * @param {SliceRow[]} slices
 */
function addSlices(track, slices) {
  const lane = track.lanes[0] || addLane(track, 22);
  for (const slice of slices) {
    // A slice whose end was lost stops where the next begins.
    const before = lane.items[lane.items.length - 1];
    if (before) before.end = Math.min(before.end, slice.offset_ns);
    const thread = threadOf(slice.utid);
    if (!thread.is_idle) addItem(lane, slice, threadColor(thread)).slice = slice;
  }
}

/**
 * @param {Track} track
 * @param {StageRow[]} stages
 */
function addStages(track, stages) {
  const queues = [...groupBy(stages, (stage) => textOf(stage.queue_text))];
  for (const [queue, rows] of queues.sort(([a], [b]) => a.localeCompare(b))) {
    /** @type {Lane[]} */
    const lanes = [];
    for (const stage of rows) {
      const color = queue ? processColor(track.row.upid, (stage.name_text || 0) % 5)
        : { ERROR: BAD, WARNING: DOUBTFUL }[textOf(stage.name_text)] || NEUTRAL;
      addItem(freeLane(track, lanes, stage.offset_ns), stage, color).stage = stage;
    }
  }
}

/**
 * @param {Track} track
 * @param {FrameRow[]} frames
 */
function addFrames(track, frames) {
  /** @type {Lane[]} */
  const lanes = [];
  for (const frame of frames.sort((a, b) => a.offset_ns - b.offset_ns)) {
    const flaw = textOf(frame.flaw_text);
    const color = flaw === "stutter" ? DOUBTFUL : flaw ? BAD : GOOD;
    Object.assign(addItem(freeLane(track, lanes, frame.offset_ns), frame, color), { frame, flaw });
  }
}

/** @param {TrackRow} row */
function spanColor(row) {
  if (row.upid !== null && row.kind !== "frames") return processColor(row.upid);
  return { loss: BAD, frames: GOOD, presents: GOOD, counter: "hsl(200 62% 56%)",
    frequency: "hsl(256 58% 68%)" }[row.kind] || NEUTRAL;
}

/**
 * @param {Track} track
 * @param {SpanRow[]} spans
 */
function addSpans(track, spans) {
  const { kind } = track.row;
  const isLoad = kind === "cpu" || kind === "gpu";
  const isMark = kind === "loss" || kind === "log";
  track.style = isLoad ? "load" : isMark ? "slices" : "level";
  if (kind === "frames" || kind === "presents") track.row.unit = "ns";
  const lane = addLane(track, kind === "cpu" ? 22 : isMark ? 16 : 32);
  const color = spanColor(track.row);
  for (const span of spans) {
    const before = lane.items[lane.items.length - 1];
    if (kind === "loss" && before && before.span && before.end > span.offset_ns) {
      before.end = Math.max(before.end, span.offset_ns + span.dur_ns);
      before.span.count += span.count;
      continue;
    }
    addItem(lane, span, span.utid === null ? color : threadColor(threadOf(span.utid))).span = span;
    track.low = Math.min(track.low, span.min === null ? span.mean : span.min);
    track.high = Math.max(track.high, span.max === null ? span.mean : span.max);
  }
}

/**
 * @param {Track} a
 * @param {Track} b
 */
function compareTracks(a, b) {
  const isOfFrames = a.row.kind === "frames" || a.row.kind === "presents";
  if (isOfFrames) return b.lanes[0].items.length - a.lanes[0].items.length;
  const [first, second] = [a.row, b.row];
  return (first.kind === "log" ? 1 : 0) - (second.kind === "log" ? 1 : 0) ||
    (first.pid || 0) - (second.pid || 0) ||
    (first.kind === "memory" ? first.name.localeCompare(second.name) : 0) ||
    (first.position || 0) - (second.position || 0);
}

function buildTracks() {
  /** @type {Map<number, Track>} */
  const numbered = new Map(data.tracks.map((row) => [row.track, { row, lanes: [], style: "slices",
    low: 0, high: 0, top: 0, height: 2 * TRACK_PADDING, group: null }]));
  /**
   * @template {{track: number}} Row
   * @param {Row[]} rows
   * @param {(track: Track, rows: Row[]) => void} add
   */
  const distribute = (rows, add) => groupBy(rows, (row) => row.track).forEach(
    (own, number) => add(/** @type {Track} */ (numbered.get(number)), own));
  distribute(data.spans, addSpans);
  distribute(data.slices, addSlices);
  distribute(data.stages, addStages);
  distribute(data.frames, addFrames);
  for (const track of numbered.values()) {
    if (track.row.kind === "cpu") addSlices(track, []);
    if (subtitleOf(track)) track.height = Math.max(track.height, TWO_LINES);
  }

  const drawn = [...numbered.values()].filter((track) => track.lanes.length > 0);
  groups = GROUPS.map(({ name, kinds }) => ({ name, isOpen: true, top: 0,
    tracks: drawn.filter((track) => kinds.includes(track.row.kind)).sort(compareTracks) }))
    .filter((group) => group.tracks.length > 0);
  tracks = groups.flatMap((group) => group.tracks);
  for (const group of groups) {
    const most = group.name === "Data lost" ? 3 : MOST_TRACKS_OPEN;
    group.isOpen = group.tracks.length <= most || group.name === "CPUs" || groups.length === 1;
    for (const track of group.tracks) track.group = group;
  }
}

/** @param {Track} track */
function subtitleOf({ row }) {
  if (row.kind === "presents") return "from present to present";
  if (row.kind === "gpu") return row.process ? `pid ${row.pid}` : "";
  return processName(row);
}

/** @param {Track} track */
function trackName({ row }) {
  if (row.kind === "loss" && row.position !== null) {
    return `Cpu ${row.position % CPUS_PER_MACHINE}: ${row.name}`;
  }
  return row.kind !== "memory" ? row.name : row.name
    .replace(/^vulkan.mem.device.memory.type.(\d+).allocation/, "Vulkan device memory, type $1")
    .replace(/^vulkan.mem.device.memory.type.(\d+).bind/, "Vulkan bound memory, type $1")
    .replace(/^vulkan.mem.driver.scope./, "Vulkan driver memory, ");
}

/** @param {Track} track */
function labelFor(track) {
  const { kind, name, description } = track.row;
  const label = make(`div.label.${kind}`, make("span.name", trackName(track)),
    make("span.faint", subtitleOf(track)));
  label.title = [name, processName(track.row), description].filter((text) => text).join("\n");
  for (const { items: [{ stage }], top } of kind === "gpu" ? track.lanes : []) {
    if (!stage) continue;
    const queue = make("span.faint.queue", textOf(stage.queue_text) || "submits");
    queue.style.top = `${top}px`;
    label.append(queue);
  }
  return label;
}

/** Gives everything its place, and makes the labels to match. */
function layOut() {
  /** @type {HTMLElement[]} */
  const labels = [];
  let top = 0;
  const place = (/** @type {HTMLElement} */ label, /** @type {number} */ height) => {
    label.style.height = `${height}px`;
    labels.push(label);
    return (top += height) - height;
  };
  for (const group of groups) {
    const count = group.isOpen ? "" : ` (${counted(group.tracks.length, "track")})`;
    const heading = make("button.label.group", make("span", group.name + count));
    heading.setAttribute("aria-expanded", String(group.isOpen));
    heading.onclick = () => {
      group.isOpen = !group.isOpen;
      layOut();
    };
    group.top = place(heading, GROUP_HEIGHT);
    for (const track of group.isOpen ? group.tracks : []) {
      track.top = place(labelFor(track), track.height);
    }
  }
  byId("labels").replaceChildren(...labels);
  redraw();
}

/**
 * The index of the first item that ends at or after a time.
 * @param {Item[]} items
 * @param {number} time
 */
function firstReaching(items, time) {
  let low = 0;
  for (let high = items.length; low < high;) {
    const middle = (low + high) >> 1;
    if (items[middle].end < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The item at a time, else the nearest within `reach`.
 * @param {Lane} lane
 * @param {number} time
 * @param {number} reach
 */
function itemNear({ items }, time, reach) {
  const index = firstReaching(items, time);
  const distance = (/** @type {Item} */ item) => Math.max(item.start - time, time - item.end, 0);
  return [items[index], items[index - 1]].filter((item) => item && distance(item) <= reach)
    .sort((a, b) => distance(a) - distance(b))[0] || null;
}

/**
 * The slice in which a CPU slice's waker woke it, if that is on the page.
 * @param {Item} item
 */
function wakerOf({ slice, lane }) {
  if (!slice || slice.waker_cpu === null) return null;
  const own = lane.track.row.position || 0;
  const position = own - (own % CPUS_PER_MACHINE) + slice.waker_cpu;
  const track = tracksOfKind("cpu").find((each) => each.row.position === position);
  const items = track ? track.lanes[0].items : [];
  const time = slice.offset_ns - (slice.wait_ns || 0);
  const index = firstReaching(items, time);
  return items.slice(index, index + 3).find(
    (item) => item.start <= time && item.slice && item.slice.utid === slice.waker_utid) || null;
}

/**
 * A GPU item's submit, and the stages that it caused.
 * @param {Item} item
 */
function submissionOf({ stage, lane }) {
  if (!stage || !stage.submission_id) return [];
  return itemsOf(lane.track).filter(
    (item) => item.stage && item.stage.submission_id === stage.submission_id);
}
