// What is in view and what is selected. Keys and buttons move a goal, which the view glides to.

const NARROWEST_NS = 20;
const GLIDE_MS = 55;

/** @typedef {{start: number, end: number}} Stretch */

const view = {
  start: 0,
  end: 1,
  /** @type {Stretch} */
  goal: { start: 0, end: 1 },
  width: 1,
  /** @type {?Item} */
  selected: null,
  /** @type {Item[]} Those that go with it. */
  related: [],
  /** @type {?Item} */
  hovered: null,
  /** @type {?Stretch} */
  range: null,
  /** @type {?(item: Item) => boolean} Whatever fails this is dimmed. */
  filter: null,
  /** @type {?number} */
  pointerX: null,
  /** @type {Set<string>} */
  heldKeys: new Set(),
  lastFrameAt: 0,
  isFramePending: false,
};

/** @param {number} time */
function xOf(time) {
  return ((time - view.start) / (view.end - view.start)) * view.width;
}

/** @param {number} x */
function timeAt(x) {
  return view.start + (x / view.width) * (view.end - view.start);
}

function wholeLength() {
  return Math.max(data.window.dur_ns, NARROWEST_NS);
}

/**
 * @param {number} start
 * @param {number} end
 */
function glideTo(start, end) {
  const length = clamp(end - start, NARROWEST_NS, wholeLength());
  const first = clamp((start + end - length) / 2, 0, wholeLength() - length);
  view.goal = { start: first, end: first + length };
  redraw();
}

/**
 * @param {number} start
 * @param {number} end
 */
function jumpTo(start, end) {
  glideTo(start, end);
  Object.assign(view, view.goal);
}

/**
 * @param {number} factor  Below 1 zooms in.
 * @param {number} x  The place that stays still.
 */
function zoomBy(factor, x) {
  const { start, end } = view.goal;
  const length = clamp((end - start) * factor, NARROWEST_NS, wholeLength());
  const first = start + (x / view.width) * (end - start - length);
  glideTo(first, first + length);
}

/** @param {number} pixels */
function panBy(pixels) {
  const { start, end } = view.goal;
  const shift = (pixels / view.width) * (end - start);
  glideTo(start + shift, end + shift);
}

/** @param {Stretch} stretch */
function zoomToFit({ start, end }) {
  const margin = (end - start) / 2 || 5000;
  glideTo(start - margin, end + margin);
}

/**
 * Brings an item into view, without zooming.
 * @param {Item} item
 */
function reveal({ start, end, lane }) {
  const { track } = lane;
  if (track.group && !track.group.isOpen) {
    track.group.isOpen = true;
    layOut();
  }
  const scroller = byId("scroller");
  const top = track.top + lane.top;
  scroller.scrollTop = clamp(scroller.scrollTop, top + lane.height - scroller.clientHeight, top);
  const half = (view.goal.end - view.goal.start) / 2;
  if (end < view.goal.start || start > view.goal.end) glideTo(start - half, start + half);
}

/** @param {number} ms */
function obeyHeldKeys(ms) {
  const held = (/** @type {string} */ code) => (view.heldKeys.has(code) ? 1 : 0);
  const zoom = held("KeyS") - held("KeyW");
  const pan = held("KeyD") - held("KeyA");
  const x = view.pointerX === null ? view.width / 2 : view.pointerX;
  if (zoom) zoomBy(2 ** ((zoom * ms) / 220), x);
  if (pan) panBy(pan * ms * 1.2);
}

/** @param {number} now */
function showFrame(now) {
  const ms = clamp(now - view.lastFrameAt, 0, 50);
  view.lastFrameAt = now;
  obeyHeldKeys(ms);
  const { start, end } = view.goal;
  const pixels = (Math.abs(start - view.start) + Math.abs(end - view.end)) /
    ((end - start) / view.width);
  const hasArrived = pixels < 1 || matchMedia("(prefers-reduced-motion)").matches;
  const left = hasArrived ? 0 : Math.exp(-ms / GLIDE_MS);
  view.start = start + (view.start - start) * left;
  view.end = end + (view.end - end) * left;
  draw();
  view.isFramePending = !hasArrived || view.heldKeys.size > 0;
  if (view.isFramePending) requestAnimationFrame(showFrame);
}

function redraw() {
  if (view.isFramePending) return;
  view.isFramePending = true;
  view.lastFrameAt = performance.now();
  requestAnimationFrame(showFrame);
}
