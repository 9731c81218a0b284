// Drawing the map on a canvas, for the screen and for a saved image alike.

import { unpackLines } from "data.js";
import { cellCount, centreOf, columnOf, grid, rowOf } from "grid.js";
import { lookOf } from "layers.js";
import { cities, ofKind } from "places.js";

export const [stateLines, regionLines] = await unpackLines(grid.lines);
export const FONT = getComputedStyle(document.body).fontFamily;
export const SHAPE = (grid.frame[3] - grid.frame[1]) / (grid.frame[2] - grid.frame[0]);
const COUNTIES_BELOW_KM = 1300;
const NARROWEST_KM = 240;
const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const [RAMP, GREY, MIXED] = [grid.colours.map(channels), channels(grid.grey), channels(grid.mixed)];

function colourOf(share) {
  const at = ((Math.max(-1, Math.min(1, share)) + 1) / 2) * (RAMP.length - 1);
  const low = Math.min(Math.floor(at), RAMP.length - 2);
  return RAMP[low].map((value, i) => value + (at - low) * (RAMP[low + 1][i] - value));
}

// The part of the map on show, in km: all of it, or a window of the same shape around the pin.
export function frameOf({ place, zoom }) {
  const [west, south, east, north] = grid.frame;
  const whole = { west, north, width: east - west };
  if (!zoom || place?.x == null) return whole;
  const [w, s, e, n] = place.outline?.bounds ?? [place.x, place.y, place.x, place.y];
  const width = Math.max(NARROWEST_KM, NARROWEST_KM / SHAPE, 1.15 * (e - w), (1.15 * (n - s)) / SHAPE);
  return width < whole.width ? { west: (w + e - width) / 2, north: (s + n + width * SHAPE) / 2, width } : whole;
}

// The cells as a picture of one pixel each, with the hatched ones as a path, and the looks in use.
export function colourCells(layer, supported) {
  const [pixels, hatched, looks] = [new ImageData(grid.columns, grid.rows), new Path2D(), new Set()];
  for (let cell = 0; cell < cellCount; cell++) {
    const estimate = layer.at(cell);
    const look = lookOf(estimate, supported[cell]);
    const colour = look === "grey" ? GREY : look === "mixed" ? MIXED : colourOf(estimate.value / layer.limit);
    pixels.data.set([...colour, 255], 4 * (rowOf(cell) * grid.columns + columnOf(cell)));
    looks.add(look);
    if (look !== "hatched") continue;
    const { x, y } = centreOf(cell);
    hatched.rect(x - grid.cell / 2, y - grid.cell / 2, grid.cell, grid.cell);
  }
  const picture = Object.assign(document.createElement("canvas"), { width: grid.columns, height: grid.rows });
  picture.getContext("2d").putImageData(pixels, 0, 0);
  return { picture, hatched, looks };
}

export function hatch(pen, width, height) {
  pen.beginPath();
  for (let at = 0; at < width + height; at += 5) {
    pen.moveTo(at, 0);
    pen.lineTo(at - height, height);
  }
  Object.assign(pen, { lineWidth: 0.6, strokeStyle: "#444" }).stroke();
}

// Draw from the pen's origin, `width` wide.
export function paint(pen, width, state) {
  const [frame, height] = [frameOf(state), width * SHAPE];
  const scale = width / frame.width;
  const toPixels = new DOMMatrix([scale, 0, 0, -scale, -frame.west * scale, frame.north * scale]);
  const spot = ({ x, y }) => [(x - frame.west) * scale, (frame.north - y) * scale];
  const placed = (...paths) => paths.reduce((all, path) => (path && all.addPath(path, toPixels), all), new Path2D());
  const stroke = (path, lineWidth, strokeStyle) => Object.assign(pen, { lineWidth, strokeStyle }).stroke(path);
  const weight = Math.min(1.2, 0.4 + width / 1000);
  pen.save();
  pen.beginPath();
  pen.rect(0, 0, width, height);
  pen.clip();
  Object.assign(pen, { imageSmoothingEnabled: false, lineJoin: "round" });
  const size = grid.cell * scale;
  pen.drawImage(state.cells.picture, ...spot({ x: grid.west, y: grid.north }), grid.columns * size, grid.rows * size);
  pen.save();
  pen.clip(placed(state.cells.hatched));
  hatch(pen, width, height);
  pen.restore();
  if (frame.width < COUNTIES_BELOW_KM) stroke(placed(...ofKind("county").map((it) => it.outline?.path)), 0.5 * weight, "#00000055");
  stroke(placed(stateLines?.path), 0.7 * weight, "#000000b0");
  stroke(placed(regionLines.path), weight, "#111");
  const monitors = state.monitors ? ofKind("monitor") : [];
  for (const monitor of monitors) dot(pen, ...spot(monitor), (frame.width > 2000 ? 1.8 : 3) * weight, "#14507f");
  const { place } = state;
  if (place?.outline) for (const look of [[4.5, "#fff"], [2, "#000"]]) stroke(placed(place.outline.path), ...look);
  const pins = place?.x == null ? [] : [place];
  label(pen, [...pins, ...cities.filter((city) => city !== place)], pins[0], spot, width, height);
  pen.restore();
}

function dot(pen, x, y, radius, fillStyle) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle, strokeStyle: "#fff", lineWidth: radius / 3 });
  pen.fill();
  pen.stroke();
}

// Name the pinned place, then the largest cities in view that have room.
function label(pen, places, pin, spot, width, height) {
  const [taken, most] = [[], Math.round(width / 45)];
  pen.textBaseline = "middle";
  for (const place of places) {
    if (taken.length >= most) break;
    const [x, y] = spot(place);
    if (x < 0 || x > width || y < 0 || y > height) continue;
    const [name, radius] = place === pin ? [place.name || place.title, 6] : [place.name, 2.2];
    pen.font = `${place === pin ? "bold 13" : 11}px ${FONT}`;
    const long = pen.measureText(name).width;
    const left = x + radius + 3 + long < width ? x + radius + 3 : Math.max(0, x - radius - 3 - long);
    const [from, to] = [Math.min(x, left), Math.max(x, left + long)];
    if (taken.some((it) => from < it.to + 16 && to > it.from - 16 && Math.abs(y - it.y) < 24)) continue;
    taken.push({ from, to, y });
    dot(pen, x, y, radius, "#111");
    Object.assign(pen, { lineWidth: 3, strokeStyle: "#ffffffd8" }).strokeText(name, left, Math.max(y, 8));
    pen.fillText(name, left, Math.max(y, 8));
  }
}
