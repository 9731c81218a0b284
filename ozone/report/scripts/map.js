// The map on the screen: its legend, and the readout that follows the pointer or the arrow keys.

import { byId, data } from "data.js";
import { cellAt, cellCount, cellUnder, centreOf, columnOf, grid, isOnGrid, nearestCell, rowOf } from "grid.js";
import { KEYS, ticksOf } from "layers.js";
import { frameOf, paint, regionLines, SHAPE } from "paint.js";
import { cellPlace, ruler } from "places.js";
import { amount, element, isKnown } from "text.js";

const [canvas, ring, readout] = ["map", "cursor", "readout"].map(byId);
const HINT = readout.textContent;
const SHORE_KM = 10;
let state;
let cursor; // The cell that the readout describes, if any.

export function showMap(next) {
  state = next;
  const { layer, cells } = state;
  byId("map-title").textContent = layer.title;
  byId("map-note").textContent = layer.note;
  byId("scale-label").textContent = layer.label;
  byId("ticks").replaceChildren(...ticksOf(layer).map((text) => element("span", {}, text)));
  byId("keys").replaceChildren(...Object.entries(KEYS).filter(([look]) => cells.looks.has(look)).map(([look, key]) =>
    element("li", {}, element("span", { className: `swatch ${look}`, style: `background-color: ${key.fill}` }), key.text)));
  draw();
  read(cursor);
}

function draw() {
  const width = canvas.clientWidth;
  if (!state || !width) return;
  const sharpness = Math.max(2, devicePixelRatio); // Enough for paper too.
  Object.assign(canvas, { width: width * sharpness, height: width * SHAPE * sharpness });
  const pen = canvas.getContext("2d");
  pen.scale(sharpness, sharpness);
  paint(pen, width, state);
}

function describe({ cell, isOwn = true }) {
  const { values } = state;
  const place = `${cellPlace(cell).title}${isOwn ? "" : " (nearest cell)"}`;
  if (!isKnown(state.layer.at(cell).value)) return [place, "No value: there is no weather for this cell"];
  const lines = state.layer.parts.map(([name, at]) => {
    if (state.layer.parts.length === 1) return amount(at(cell), state.layer.unit);
    return `${data.answerNames[name]} ${amount(at(cell), state.layer.unit, "")}`;
  });
  return [place, ...lines, ...(values.supported[cell] ? [] : ["Not supported by the data"])];
}

function read(found) {
  cursor = found;
  readout.textContent = found ? describe(found).join(" · ") : HINT;
  ring.hidden = !found;
  if (!found) return;
  const [frame, { x, y }] = [frameOf(state), centreOf(found.cell)];
  ring.style.left = `${(100 * (x - frame.west)) / frame.width}%`;
  ring.style.top = `${(100 * (frame.north - y)) / frame.width / SHAPE}%`;
}

// Land that no cell covers, as on a coast or a border, takes the nearest cell.
function point(event) {
  const [frame, box] = [frameOf(state), canvas.getBoundingClientRect()];
  const km = frame.width / box.width;
  const at = { x: frame.west + (event.clientX - box.left) * km, y: frame.north - (event.clientY - box.top) * km };
  const cell = cellUnder(at);
  if (cell !== undefined) return read({ cell });
  ruler.lineWidth = 2 * SHORE_KM;
  const { path } = regionLines;
  const isLand = ruler.isPointInPath(path, at.x, at.y, "evenodd") || ruler.isPointInStroke(path, at.x, at.y);
  read(isLand ? nearestCell(at) : undefined);
}

// Arrow keys step to the next cell, across any water between.
function step(event) {
  const move = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  if (!move) return;
  event.preventDefault();
  let moves = !cursor ? 0 : event.shiftKey ? 10 : 1;
  let cell = cursor?.cell ?? (state.place?.x != null ? nearestCell(state.place)?.cell : undefined) ?? Math.floor(cellCount / 2);
  let [row, column] = [rowOf(cell), columnOf(cell)];
  while (moves > 0 && isOnGrid((row += move[0]), (column += move[1]))) {
    if (cellAt(row, column) !== undefined) [cell, moves] = [cellAt(row, column), moves - 1];
  }
  read({ cell });
}

export function watchMap(pin) {
  const pinCursor = () => cursor && pin(cellPlace(cursor.cell));
  canvas.addEventListener("click", (event) => {
    point(event);
    pinCursor();
  });
  canvas.addEventListener("keydown", (event) => event.key === "Enter" && pinCursor());
}

byId("ramp").style.background = `linear-gradient(to right, ${grid.colours})`;
byId("sheet").style.setProperty("--shape", 1 / SHAPE);
new ResizeObserver(draw).observe(byId("sheet"));
for (const name of ["pointermove", "pointerdown"]) canvas.addEventListener(name, (event) => state && point(event));
canvas.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && read());
canvas.addEventListener("blur", () => read());
canvas.addEventListener("keydown", step);
