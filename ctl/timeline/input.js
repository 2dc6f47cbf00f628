// The mouse, the keys and the search box.

/** A press that moves less is a click. */
const LEAST_DRAG = 4;
const CLICK_REACH = 3;
/** A tap moves as far as holding the key for this long. */
const TAP_MS = 90;

/** @param {MouseEvent} event */
function pointerX(event) {
  return event.clientX - byId("tracks").getBoundingClientRect().left;
}

/** @param {MouseEvent} event */
function itemUnder(event) {
  const y = event.clientY - byId("tracks").getBoundingClientRect().top;
  const lane = tracks.flatMap((track) => track.lanes).find(
    (each) => y >= topOf(each) && y < topOf(each) + each.height);
  const reach = (CLICK_REACH * (view.end - view.start)) / view.width;
  return lane ? itemNear(lane, timeAt(pointerX(event)), reach) : null;
}

/** @typedef {{move: (x: number) => void, end?: () => void, click?: () => void}} Drag */

/**
 * @param {string} id
 * @param {(event: PointerEvent, x: number) => Drag} begin
 */
function onDrag(id, begin) {
  const element = byId(id);
  element.onpointerdown = (press) => {
    if (press.button > 1) return;
    const drag = begin(press, pointerX(press));
    let hasMoved = false;
    element.setPointerCapture(press.pointerId);
    element.onpointermove = (event) => {
      hasMoved = hasMoved || Math.abs(event.clientX - press.clientX) >= LEAST_DRAG;
      if (hasMoved) drag.move(pointerX(event));
    };
    element.onpointerup = element.onpointercancel = (event) => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      const finish = hasMoved ? drag.end : event.type === "pointerup" ? drag.click : null;
      if (finish) finish();
    };
  };
}

/**
 * @param {number} from
 * @returns {Drag}
 */
function panning(from) {
  const { start, end } = view;
  return { move(x) {
    const shift = ((from - x) / view.width) * (end - start);
    jumpTo(start + shift, end + shift);
  } };
}

/**
 * @param {number} from
 * @returns {Drag}
 */
function selecting(from) {
  const anchor = timeAt(from);
  return {
    move(x) {
      const time = timeAt(x);
      view.range = snapped({ start: Math.min(anchor, time), end: Math.max(anchor, time) });
      redraw();
    },
    end: () => view.range && selectRange(view.range),
  };
}

/**
 * A drag that starts inside the frame moves it, and any other draws a new one.
 * @param {number} from
 * @returns {Drag}
 */
function framing(from) {
  const timeOf = (/** @type {number} */ x) => (x / view.width) * wholeLength();
  const { start, end } = view;
  const anchor = timeOf(from);
  const isInside = end - start < wholeLength() && anchor > start && anchor < end;
  return {
    move: (x) => (isInside ? jumpTo(start + timeOf(x - from), end + timeOf(x - from))
      : jumpTo(Math.min(anchor, timeOf(x)), Math.max(anchor, timeOf(x)))),
    click: () => glideTo(anchor - (end - start) / 2, anchor + (end - start) / 2),
  };
}

/** @param {WheelEvent} event */
function onWheel(event) {
  const pixels = event.deltaMode ? 20 : 1;
  const isSideways = Math.abs(event.deltaX) > Math.abs(event.deltaY);
  if (isSideways || event.shiftKey) {
    panBy((isSideways ? event.deltaX : event.deltaY) * pixels);
  } else if (event.ctrlKey || event.metaKey || event.target !== byId("tracks")) {
    // A pinch comes in far smaller steps than a wheel does.
    zoomBy(Math.exp(clamp(event.deltaY * pixels, -40, 40) / 100), pointerX(event));
  } else {
    return;
  }
  event.preventDefault();
}

function listenToMouse() {
  onDrag("tracks", (event, x) => ({
    ...(event.shiftKey || event.button === 1 || event.pointerType === "touch"
      ? panning(x) : selecting(x)),
    click() {
      const item = itemUnder(event);
      if (item) goTo(item);
      else select(null);
    },
  }));
  onDrag("ruler", (_, x) => panning(x));
  onDrag("overview", (_, x) => framing(x));
  for (const id of ["tracks", "ruler", "overview"]) {
    byId(id).addEventListener("wheel", onWheel, { passive: false });
  }
  const canvas = byId("tracks");
  canvas.onmousemove = (event) => {
    view.pointerX = pointerX(event);
    hover(event.buttons ? null : itemUnder(event), event);
  };
  canvas.onmouseleave = () => {
    view.pointerX = null;
    hover(null);
  };
  canvas.ondblclick = fitSelection;
  byId("scroller").onscroll = () => {
    hover(null);
    redraw();
  };
}

/** @param {Item} item */
function threadIn({ slice, span }) {
  const utid = slice ? slice.utid : span ? span.utid : null;
  return utid === null ? null : threadOf(utid);
}

function searchBox() {
  return /** @type {HTMLInputElement} */ (byId("search"));
}

/** Dims whatever does not match the search box. */
function applySearch() {
  const wanted = searchBox().value.trim().toLowerCase();
  const matches = (/** @type {string} */ text) => text.toLowerCase().includes(wanted);
  const threads = new Set(wanted ? [...data.threads.values()].filter(
    (thread) => matches(threadName(thread)) || matches(processName(thread))) : []);
  const named = new Set(tracks.filter((track) => matches(processName(track.row))));
  const texts = wanted ? data.texts.map(matches) : [];
  const has = (/** @type {TextId} */ id) => id !== null && texts[id];
  view.filter = !wanted ? null : (item) => {
    const { stage, flaw } = item;
    const thread = threadIn(item);
    if (thread) return threads.has(thread);
    return named.has(item.lane.track) || (flaw ? matches(flaw) : false) ||
      (stage ? has(stage.name_text) || has(stage.pass_text) || has(stage.args_text) : false);
  };
  byId("found").textContent = view.filter ? `${foundItems().length} found` : "";
  redraw();
}

function foundItems() {
  return tracks.filter((track) => track.style !== "level").flatMap(itemsOf).filter(
    (item) => view.filter && view.filter(item));
}

/** @param {1|-1} direction */
function goToFound(direction) {
  const items = foundItems().sort((a, b) => direction * (a.start - b.start));
  const index = view.selected ? items.indexOf(view.selected) : -1;
  const edge = direction > 0 ? view.start : view.end;
  const next = index >= 0 ? items[index + 1]
    : items.find((item) => direction * (item.start - edge) >= 0);
  goTo(next || items[0]);
}

/** @param {1|-1} direction */
function goAlongLane(direction) {
  const item = view.selected;
  if (item) goTo(item.lane.items[item.lane.items.indexOf(item) + direction]);
  else panBy((direction * view.width) / 8);
}

function fitSelection() {
  const item = view.selected;
  const wait = (item && item.slice && item.slice.wait_ns) || 0;
  if (view.range) zoomToFit(view.range);
  else if (item) zoomToFit({ start: item.start - wait, end: item.end });
}

function toggleTheme() {
  setTheme(!document.documentElement.classList.contains("dark"));
  redraw();
}

/** @type {Record<string, () => void>} */
const ACTIONS = {
  "0": () => glideTo(0, wholeLength()),
  "f": fitSelection,
  "t": toggleTheme,
  "b": () => goTo(view.selected && wakerOf(view.selected)),
  "/": () => searchBox().select(),
  "?": () => /** @type {HTMLDialogElement} */ (byId("help")).showModal(),
  "ArrowLeft": () => goAlongLane(-1),
  "ArrowRight": () => goAlongLane(1),
  "ArrowUp": () => byId("scroller").scrollBy(0, -60),
  "ArrowDown": () => byId("scroller").scrollBy(0, 60),
  "Escape": () => {
    searchBox().value = "";
    searchBox().blur();
    select(null);
  },
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target === searchBox() || event.target instanceof HTMLSelectElement;
  if (event.ctrlKey || event.metaKey || event.altKey || byId("help").hasAttribute("open")) return;
  if (event.target === searchBox() && event.key === "Enter") goToFound(event.shiftKey ? -1 : 1);
  if (isTyping && event.key !== "Escape") return;
  if (/^Key[WASD]$/.test(event.code)) {
    view.heldKeys.add(event.code);
    if (!event.repeat) obeyHeldKeys(TAP_MS);
    hover(null);
  } else if (event.key in ACTIONS) {
    event.preventDefault();
    ACTIONS[event.key]();
  }
}

function listenToKeys() {
  addEventListener("keydown", onKey);
  addEventListener("keyup", (event) => view.heldKeys.delete(event.code));
  addEventListener("blur", () => view.heldKeys.clear());
  searchBox().oninput = applySearch;
  byId("fit").onclick = ACTIONS["0"];
  byId("theme").onclick = toggleTheme;
  byId("keys").onclick = ACTIONS["?"];
  byId("close").onclick = () => select(null);
}
