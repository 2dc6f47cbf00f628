// Paints one lane. Items narrower than a pixel are summed, so a lane costs a few fills a pixel
// however many items are in view.

/** @typedef {CanvasRenderingContext2D} Pen */

const DIMMED = 0.16;
const FONT = "11px system-ui, sans-serif";
const NARROWEST_LABEL = 28;

/** @param {Item} item */
function labelOf({ slice, stage, frame, start, end }) {
  if (slice) return threadName(threadOf(slice.utid));
  if (stage) return `${textOf(stage.name_text)}  ${textOf(stage.pass_text)}`.trim();
  return frame ? `${duration(end - start)}  #${frame.frame}` : "";
}

/**
 * @param {Pen} pen
 * @param {string} text
 * @param {number} room
 */
function fitted(pen, text, room) {
  const width = pen.measureText(text).width;
  if (width <= room) return text;
  const characters = [...text];
  const kept = Math.floor((characters.length * room) / width) - 2;
  return kept > 1 ? `${characters.slice(0, kept).join("").trim()}…` : "";
}

/** @param {Item} item */
function opacityOf(item) {
  if (view.filter && !view.filter(item)) return DIMMED;
  return item.slice && item.slice.dur_ns === null ? 0.45 : 1;
}

/**
 * The part of its time in which a CPU or the GPU was busy.
 * @param {Item} item
 */
function loadOf({ span }) {
  return span && span.dur_ns > 0 ? 1 - span.gaps_ns / span.dur_ns : 1;
}

/**
 * @param {Pen} pen
 * @param {Item} item
 * @param {number} top
 */
function paintWide(pen, item, top) {
  const left = Math.max(xOf(item.start), -2);
  const width = Math.min(xOf(item.end), view.width + 2) - left;
  const isLoad = item.lane.track.style === "load";
  const room = item.lane.height - 1;
  const height = isLoad ? Math.max(room * loadOf(item), 1) : room;
  pen.globalAlpha = opacityOf(item);
  pen.fillStyle = item.color;
  if (isLoad) {
    const x = Math.round(left);
    pen.fillRect(x, top + room - height, Math.round(left + width) - x, height);
  } else {
    pen.fillRect(left, top, width > 4 ? width - 1 : width, height);
  }
  if (width < NARROWEST_LABEL || item.span) return;
  pen.fillStyle = opacityOf(item) < 1 ? theme.ink : LABEL_INK;
  pen.globalAlpha = Math.min(opacityOf(item) * 2, 1);
  pen.fillText(fitted(pen, labelOf(item), width - 7), left + 4, top + room / 2 + 0.5);
}

/**
 * @param {Pen} pen
 * @param {Lane} lane
 * @param {number} top
 */
function paintItems(pen, { items, track, height }, top) {
  const scale = view.width / (view.end - view.start);
  // What there is in one pixel, and the item that stands for it.
  let pixel = -1;
  let covered = 0;
  let bestWeight = -1;
  /** @type {?Item} */
  let best = null;
  const paintPixel = () => {
    if (!best) return;
    const part = Math.min(covered, 1);
    const isMark = track.row.kind === "loss" || track.row.kind === "log" || best.flaw;
    pen.fillStyle = best.color;
    if (track.style === "load") {
      const filled = Math.max((height - 1) * part, 1);
      pen.globalAlpha = opacityOf(best);
      pen.fillRect(pixel, top + height - 1 - filled, 1, filled);
    } else {
      pen.globalAlpha = opacityOf(best) * (isMark || view.filter ? 1 : 0.4 + 0.6 * part);
      pen.fillRect(pixel - (isMark ? 1 : 0), top, isMark ? 3 : 1, height - 1);
    }
  };
  for (let i = firstReaching(items, view.start); i < items.length; i++) {
    const item = items[i];
    if (item.start > view.end) break;
    const width = (item.end - item.start) * scale;
    if (width >= 1.5) {
      paintWide(pen, item, top);
      continue;
    }
    const first = Math.floor((item.start - view.start) * scale);
    const left = (item.start - view.start) * scale;
    for (let x = first; x === first || x < left + width; x++) {
      if (x !== pixel) {
        paintPixel();
        [pixel, covered, bestWeight] = [x, 0, -1];
      }
      const part = (Math.min(left + width, x + 1) - Math.max(left, x)) * loadOf(item);
      const weight = part + (item.flaw ? 2 : 0) + (view.filter && view.filter(item) ? 4 : 0);
      covered += part;
      if (weight > bestWeight) [best, bestWeight] = [item, weight];
    }
  }
  paintPixel();
}

/**
 * For each pixel, the mean as an area under a line, and the extremes as a band around that.
 * @param {Pen} pen
 * @param {Lane} lane
 * @param {number} top
 */
function paintLevel(pen, { items, track, height }, top) {
  const pixels = Math.ceil(view.width);
  const [areas, widths] = [new Float64Array(pixels), new Float64Array(pixels)];
  const lows = new Float64Array(pixels).fill(Infinity);
  const highs = new Float64Array(pixels).fill(-Infinity);
  for (let i = firstReaching(items, view.start); i < items.length; i++) {
    if (items[i].start > view.end) break;
    const { mean, min, max } = /** @type {SpanRow} */ (items[i].span);
    const [left, right] = [xOf(items[i].start), Math.min(xOf(items[i].end), pixels)];
    for (let x = Math.max(Math.floor(left), 0); x < right; x++) {
      const width = Math.min(right, x + 1) - Math.max(left, x);
      areas[x] += mean * width;
      widths[x] += width;
      lows[x] = Math.min(lows[x], min === null ? mean : min);
      highs[x] = Math.max(highs[x], max === null ? mean : max);
    }
  }
  const yOf = (/** @type {number} */ value) =>
    Math.round(top + (height - 2) * (1 - (value - track.low) / (track.high - track.low || 1)));
  const [area, band, line] = [new Path2D(), new Path2D(), new Path2D()];
  let previous = NaN;
  for (let x = 0, end = 0; x < pixels; x = end) {
    const y = yOf(areas[x] / widths[x]);
    for (end = x + 1; end < pixels && lows[end] === lows[x] && highs[end] === highs[x] &&
      yOf(areas[end] / widths[end]) === y;) end++;
    if (widths[x] > 0) {
      area.rect(x, Math.min(y, yOf(0)), end - x, Math.abs(yOf(0) - y) + 1);
      band.rect(x, yOf(highs[x]), end - x, yOf(lows[x]) - yOf(highs[x]) + 1);
      line.rect(x, y, end - x, 1);
      if (previous >= top) line.rect(x, Math.min(y, previous), 1, Math.abs(y - previous));
    }
    previous = y;
  }
  pen.fillStyle = items[0].color;
  pen.globalAlpha = 0.26;
  pen.fill(area);
  pen.fill(band);
  pen.globalAlpha = 1;
  pen.fill(line);
  paintTag(pen, quantity(track.high, track.row.unit), 3, top + 7, theme.paper, theme.faint);
}

/**
 * Text on a ground of its own, which starts at `x`.
 * @param {Pen} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {string} ground
 * @param {string} ink
 */
function paintTag(pen, text, x, y, ground, ink) {
  const width = pen.measureText(text).width + 8;
  const left = clamp(x, 0, view.width - width);
  pen.fillStyle = ground;
  pen.globalAlpha = 0.88;
  pen.fillRect(left, y - 7, width, 14);
  pen.fillStyle = ink;
  pen.globalAlpha = 1;
  pen.fillText(text, left + 4, y + 0.5);
}
