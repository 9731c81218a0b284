// The map that is on show as a PNG file that can stand alone: with title, legend and credits.

import { byId, data } from "data.js";
import { banners, save } from "files.js";
import { grid } from "grid.js";
import { KEYS, ticksOf } from "layers.js";
import { FONT, hatch, paint, SHAPE } from "paint.js";
import { capitalised, element } from "text.js";

const [WIDTH, MARGIN, TALLEST_MAP, SHARPNESS] = [900, 24, 700, 2];

// The region, after any place that is marked on the map.
const placeOf = ({ place }) => (place?.x == null || place.title === data.region ? data.region : `${place.title}, on the map of ${data.region}`);

// Draw from the top down, and return the height that it took.
function compose(pen, state) {
  let top = MARGIN;
  const write = (text, size, fillStyle = "#1b1f24", weight = "") => {
    Object.assign(pen, { font: `${weight} ${size}px ${FONT}`, fillStyle, textBaseline: "top", textAlign: "left" });
    const lines = [];
    for (const word of text.split(/\s+/).filter(Boolean)) {
      const longer = `${lines.at(-1)} ${word}`;
      if (lines.length && pen.measureText(longer).width <= WIDTH - 2 * MARGIN) lines[lines.length - 1] = longer;
      else lines.push(word);
    }
    for (const line of lines) pen.fillText(line, MARGIN, (top += 1.35 * size) - 1.35 * size);
    top += 4;
  };
  const within = (left, draw) => {
    pen.save();
    pen.translate(left, top);
    draw();
    pen.restore();
  };

  for (const banner of banners()) write(banner, 15, "#b00020", "bold");
  write(state.layer.title, 21, undefined, "bold");
  write(`${capitalised(placeOf(state))}. ${state.layer.note}`, 14);
  const width = Math.min(WIDTH - 2 * MARGIN, TALLEST_MAP / SHAPE);
  within((WIDTH - width) / 2, () => paint(pen, width, state));
  top += width * SHAPE + 14;
  within(MARGIN, () => legend(pen, state));
  top += 72;
  write(byId("map-credits").textContent, 11, "#57606a");
  return top + MARGIN / 2;
}

function legend(pen, { layer, cells }) {
  const [long, ramp] = [400, pen.createLinearGradient(0, 0, 400, 0)];
  grid.colours.forEach((colour, i) => ramp.addColorStop(i / (grid.colours.length - 1), colour));
  Object.assign(pen, { fillStyle: ramp }).fillRect(0, 0, long, 14);
  Object.assign(pen, { font: `13px ${FONT}`, fillStyle: "#1b1f24" });
  ticksOf(layer).forEach((tick, i) => Object.assign(pen, { textAlign: ["left", "center", "right"][i] }).fillText(tick, (i * long) / 2, 19));
  Object.assign(pen, { textAlign: "center" }).fillText(layer.label, long / 2, 38, long);
  pen.translate(long + 50, 0);
  for (const [look, { text, fill }] of Object.entries(KEYS).filter(([look]) => cells.looks.has(look))) {
    Object.assign(pen, { fillStyle: "#1b1f24", textAlign: "left" }).fillText(text, 34, 1);
    pen.save();
    pen.beginPath();
    pen.rect(0, 0, 26, 14);
    Object.assign(pen, { fillStyle: fill, strokeStyle: "#8c959f" }).fill();
    pen.stroke();
    pen.clip();
    if (look === "hatched") hatch(pen, 26, 14);
    pen.restore();
    pen.translate(0, 20);
  }
}

export function saveImage(state) {
  const canvas = element("canvas");
  const pen = canvas.getContext("2d");
  Object.assign(canvas, { width: WIDTH * SHARPNESS, height: compose(pen, state) * SHARPNESS });
  Object.assign(pen, { fillStyle: "#fff" }).fillRect(0, 0, canvas.width, canvas.height);
  pen.scale(SHARPNESS, SHARPNESS);
  compose(pen, state);
  canvas.toBlob((blob) => save(blob, `${placeOf(state)} ${state.layer.title} ${state.words.show}`, "png"));
}
