// Draws the three canvases: the overview, the ruler, and the tracks with what lies over them.

const TICK_SPACING = 110;

/**
 * A cleared canvas, with as many pixels as the screen has there.
 * @param {string} id
 */
function penFor(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map(
    (size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
  Object.assign(pen, { font: FONT, textBaseline: "middle", globalAlpha: 1 });
  return pen;
}

/**
 * @param {Pen} pen
 * @param {string} color
 * @param {number} opacity
 * @param {[number, number, number, number]} rectangle
 */
function fill(pen, color, opacity, rectangle) {
  pen.fillStyle = color;
  pen.globalAlpha = opacity;
  pen.fillRect(...rectangle);
  pen.globalAlpha = 1;
}

/**
 * Its left and width, cut to the view, and at least a pixel.
 * @param {Stretch} stretch
 */
function pixelsOf({ start, end }) {
  const left = clamp(xOf(start), -4, view.width + 4);
  return [left, Math.max(clamp(xOf(end), -4, view.width + 4) - left, 1)];
}

/** Round times since the session's start. */
function ticks() {
  const least = Math.max(((view.end - view.start) * TICK_SPACING) / view.width, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
  const first = view.start - ((view.start + data.window.session_offset_ns) % step);
  const count = Math.ceil((view.end - first) / step);
  return { step, times: Array.from({ length: count }, (_, index) => first + index * step) };
}

/** @type {{loads: Float64Array, flaws: Item[]}} */
let overview = { loads: new Float64Array(0), flaws: [] };

/**
 * How busy the CPUs were, or without them the GPU, and what went wrong.
 * @param {number} pixels
 */
function summarize(pixels) {
  const loads = new Float64Array(pixels);
  const cpus = tracksOfKind("cpu");
  const scale = pixels / wholeLength();
  for (const item of (cpus.length ? cpus : tracksOfKind("gpu")).flatMap(itemsOf)) {
    const [left, right] = [item.start * scale, Math.min(item.end * scale, pixels)];
    for (let x = Math.max(Math.floor(left), 0); x < right; x++) {
      loads[x] += (Math.min(right, x + 1) - Math.max(left, x)) * loadOf(item);
    }
  }
  const most = Math.max(cpus.length, ...loads) || 1;
  const frames = [...tracksOfKind("frames"), ...tracksOfKind("presents")].flatMap(itemsOf);
  return { loads: loads.map((load) => load / most),
    flaws: frames.filter((item) => item.flaw) };
}

function drawOverview() {
  const pen = penFor("overview");
  const height = byId("overview").clientHeight;
  const pixels = Math.ceil(view.width / 2);
  if (overview.loads.length !== pixels) overview = summarize(pixels);
  const scale = view.width / wholeLength();
  fill(pen, theme.raised, 1, [0, 0, view.width, height]);
  overview.loads.forEach((load, x) =>
    fill(pen, theme.accent, 0.55, [2 * x, height, 2, -load * (height - 6)]));
  for (const { end, color } of overview.flaws) fill(pen, color, 1, [end * scale - 1, 1, 2, 4]);
  for (const { start, end } of tracksOfKind("loss").flatMap(itemsOf)) {
    fill(pen, theme.danger, 0.35, [start * scale, 0, Math.max((end - start) * scale, 1), height]);
  }
  const [left, right] = [view.start * scale, view.end * scale];
  fill(pen, theme.paper, 0.62, [0, 0, left, height]);
  fill(pen, theme.paper, 0.62, [right, 0, view.width - right, height]);
  pen.strokeStyle = theme.accent;
  pen.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), height - 1);
}

function drawRuler() {
  const pen = penFor("ruler");
  const { step, times } = ticks();
  for (const time of times) {
    fill(pen, theme.line, 1, [Math.round(xOf(time)), 5, 1, 19]);
    pen.fillStyle = theme.faint;
    pen.fillText(sessionTime(time, step), xOf(time) + 5, 13);
  }
  if (view.range) {
    const [left, width] = pixelsOf(view.range);
    const text = duration(view.range.end - view.range.start);
    fill(pen, theme.accent, 1, [left, 22, width, 2]);
    paintTag(pen, text, left + (width - pen.measureText(text).width) / 2 - 4, 13, theme.accent,
      theme.paper);
  }
  const shown = duration(view.end - view.start);
  byId("corner").replaceChildren(make("b", shown), `in view from ${sessionTime(view.start, step)}`);
}

/**
 * Its top on the canvas, or NaN while its group is closed.
 * @param {Lane} lane
 */
function topOf({ track, top }) {
  return track.group && track.group.isOpen ? track.top + top - byId("scroller").scrollTop : NaN;
}

/**
 * @param {Pen} pen
 * @param {Item} item
 * @param {number} thickness
 */
function outline(pen, item, thickness) {
  const [left, width] = pixelsOf(item);
  Object.assign(pen, { strokeStyle: theme.ink, lineWidth: thickness });
  pen.strokeRect(left, topOf(item.lane), width, item.lane.height - 1);
}

/**
 * A line from the moment of waking, on the waker's CPU, to the start of the slice.
 * @param {Pen} pen
 * @param {Item} item
 */
function drawWakeup(pen, item) {
  if (!item.slice || item.slice.wait_ns === null) return;
  const middleOf = (/** @type {Lane} */ lane) => topOf(lane) + lane.height / 2;
  const [left, width] = pixelsOf({ start: item.start - item.slice.wait_ns, end: item.start });
  const y = middleOf(item.lane);
  const from = view.related.length ? middleOf(view.related[0].lane) : y;
  const path = new Path2D(`M${left} ${from}V${y}h${width}`);
  const ends = new Path2D(`M${left} ${from - 5}l5 5l-5 5l-5 -5zM${left + width} ${y}l-7 -4v8z`);
  Object.assign(pen, { strokeStyle: theme.paper, lineWidth: 4 });
  pen.stroke(path);
  pen.stroke(ends);
  Object.assign(pen, { strokeStyle: theme.ink, fillStyle: theme.ink, lineWidth: 1.5 });
  pen.stroke(path);
  pen.fill(ends);
}

/**
 * @param {Pen} pen
 * @param {number} height
 */
function drawOverlays(pen, height) {
  const lost = new Path2D();
  for (const { items } of tracksOfKind("loss").map((track) => track.lanes[0])) {
    for (let i = firstReaching(items, view.start); i < items.length; i++) {
      if (items[i].start > view.end) break;
      const [left, width] = pixelsOf(items[i]);
      lost.rect(left, 0, width, height);
    }
  }
  Object.assign(pen, { fillStyle: theme.danger, globalAlpha: 0.13 });
  pen.fill(lost);
  pen.globalAlpha = 1;

  // A frame is easiest to explain with its time marked on every track.
  const marked = view.range || (view.selected && view.selected.frame ? view.selected : null);
  if (marked) {
    const [left, width] = pixelsOf(marked);
    fill(pen, theme.accent, 0.1, [left, 0, width, height]);
    for (const x of [left, left + width]) fill(pen, theme.accent, 1, [Math.round(x), 0, 1, height]);
  }
  for (const item of view.related) outline(pen, item, 1);
  if (view.hovered) outline(pen, view.hovered, 1);
  if (view.selected) {
    outline(pen, view.selected, 2);
    drawWakeup(pen, view.selected);
  }
}

function drawTracks() {
  const { scrollTop, clientHeight: height } = byId("scroller");
  const pen = penFor("tracks");
  for (const time of ticks().times) fill(pen, theme.grid, 1, [Math.round(xOf(time)), 0, 1, height]);
  for (const group of groups) {
    fill(pen, theme.raised, 1, [0, group.top - scrollTop, view.width, GROUP_HEIGHT]);
    fill(pen, theme.line, 1, [0, group.top - scrollTop + GROUP_HEIGHT - 1, view.width, 1]);
    for (const track of group.isOpen ? group.tracks : []) {
      const top = track.top - scrollTop;
      if (top > height || top + track.height < 0) continue;
      fill(pen, theme.grid, 1, [0, top + track.height - 1, view.width, 1]);
      const paint = track.style === "level" ? paintLevel : paintItems;
      for (const lane of track.lanes) paint(pen, lane, top + lane.top);
    }
  }
  drawOverlays(pen, height);
}

function draw() {
  byId("tracks").style.height = `${byId("scroller").clientHeight}px`;
  view.width = Math.max(byId("tracks").clientWidth, 1);
  drawOverview();
  drawRuler();
  drawTracks();
}
