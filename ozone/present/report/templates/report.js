const data = JSON.parse(document.getElementById("data").textContent);
const grid = data.map;
const byId = (id) => document.getElementById(id);
const menus = ["model", "quantile", "delta", "period"].map(byId);
const FONT = { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#1b1f24" };
const CONFIG = { displayModeBar: false, responsive: true };
const MISSING = -(2 ** 30);

// The reverse of `pack` in page_data.py.
async function unpack(text, decimals = 0) {
  const packed = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const n = bytes.length / 4;
  let total = 0;
  return Array.from({ length: n }, (_, i) => {
    const word = bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24);
    total += (word >>> 1) ^ -(word & 1);
    return total === MISSING ? null : total / 10 ** decimals;
  });
}

function signed(value, decimals = data.decimals) {
  if (value == null) return "–";
  return (value > 0 ? "+" : value < 0 ? "−" : "") + Math.abs(value).toFixed(decimals);
}

// Plotly reads its labels as markup.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// ---- The map. A cell is a position in the list of valid cells. ----

const [places, lat, lon, state] = await Promise.all([
  unpack(grid.cells), unpack(grid.lat, 2), unpack(grid.lon, 2), unpack(grid.state),
]);
const rowOf = (cell) => Math.floor(places[cell] / grid.x.length);
const columnOf = (cell) => places[cell] % grid.x.length;
const cellAt = spread((cell) => cell);
let shown = null;
let cursor = null;

function spread(valueOf) {
  const rows = grid.y.map(() => grid.x.map(() => null));
  places.forEach((_, cell) => (rows[rowOf(cell)][columnOf(cell)] = valueOf(cell)));
  return rows;
}

function interval(at) {
  return shown.lower?.[at] == null ? "" : `${signed(shown.lower[at])} to ${signed(shown.upper[at])}`;
}

function describe(cell) {
  const place = `${grid.stateNames[state[cell]]}, ${lat[cell].toFixed(2)}° N ${(-lon[cell]).toFixed(2)}° W`;
  if (shown.change[cell] === null) return [place, "No value: there is no weather for this cell"];
  const range = interval(cell) && ` (90% interval ${interval(cell)})`;
  const lines = [place, `${signed(shown.change[cell])} ${data.unit}${range}`];
  return shown.supported[cell] ? lines : [...lines, "Not supported by the data"];
}

// Rectangles over each row's runs of marked cells, with a gap after each.
function patches(isMarked) {
  const [x, y, half] = [[], [], grid.cell / 2];
  spread(isMarked).forEach((marks, row) => marks.forEach((mark, first) => {
    if (!mark || marks[first - 1]) return;
    let last = first;
    while (marks[last + 1]) last++;
    const [west, east] = [grid.x[first] - half, grid.x[last] + half];
    const [south, north] = [grid.y[row] - half, grid.y[row] + half];
    x.push(west, east, east, west, west, null);
    y.push(south, south, north, north, south, null);
  }));
  return { x, y };
}

function mapTraces() {
  const coloured = (cell) => shown.supported[cell] && shown.change[cell] !== null;
  const cells = { type: "heatmap", x: grid.x, y: grid.y, showscale: false, hoverongaps: false };
  const drawn = { type: "scatter", mode: "lines", hoverinfo: "skip" };
  const outline = ([x, y], width, color) => ({ ...drawn, x, y, line: { width, color } });
  const pen = Math.min(1, 0.3 + byId("map").clientWidth / 1200);
  return [
    {
      ...cells, z: spread(() => 1), colorscale: [[0, grid.grey], [1, grid.grey]],
      hoverinfo: "text", text: spread((cell) => describe(cell).map(plain).join("<br>")),
    },
    {
      ...cells, z: spread((cell) => (coloured(cell) ? shown.change[cell] : null)), hoverinfo: "skip",
      zmin: -grid.limit, zmax: grid.limit,
      colorscale: grid.colours.map((colour, i) => [i / (grid.colours.length - 1), colour]),
    },
    {
      ...drawn, ...patches((cell) => coloured(cell) && shown.spansZero?.[cell]), line: { width: 0 },
      fill: "toself", fillcolor: "rgba(0,0,0,0)",
      fillpattern: { shape: "/", size: 5 * pen, solidity: 0.2, fgcolor: "#444", fgopacity: 0.9, bgcolor: "rgba(0,0,0,0)" },
    },
    outline(grid.lines.counties, 0.5 * pen, "rgba(0,0,0,0.4)"),
    outline(grid.lines.states, 0.7 * pen, "rgba(0,0,0,0.7)"),
    outline(grid.lines.region, 1.1 * pen, "#111"),
    {
      ...drawn, mode: "markers", x: grid.monitors[0], y: grid.monitors[1],
      marker: { size: (grid.monitors[0].length > 300 ? 3.5 : 6) * pen, color: "#111" },
      visible: byId("monitors").checked,
    },
  ];
}

function cursorShapes() {
  if (cursor === null) return [];
  const anchor = { xanchor: grid.x[columnOf(cursor)], yanchor: grid.y[rowOf(cursor)] };
  const pixels = { xsizemode: "pixel", ysizemode: "pixel", x0: -7, x1: 7, y0: -7, y1: 7 };
  return [{ type: "circle", ...anchor, ...pixels, line: { color: "#000", width: 2 } }];
}

function mapLayout() {
  const [west, south, east, north] = grid.frame;
  const axis = { visible: false, fixedrange: true };
  return {
    margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, font: FONT, dragmode: false,
    xaxis: { ...axis, range: [west, east] }, yaxis: { ...axis, range: [south, north] },
    hoverlabel: { bgcolor: "#fff", bordercolor: "#57606a", font: FONT }, shapes: cursorShapes(),
  };
}

function read(cell) {
  if (cell !== null) byId("readout").textContent = describe(cell).join(" · ");
}

// Arrow keys step to the next valid cell, across any water between.
function moveCursor(event) {
  const step = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] }[event.key];
  if (!step) return;
  event.preventDefault();
  let moves = cursor === null ? 0 : event.shiftKey ? 10 : 1;
  cursor ??= Math.floor(places.length / 2);
  let [row, column] = [rowOf(cursor), columnOf(cursor)];
  while (moves > 0) {
    const next = cellAt[(row += step[0])]?.[(column += step[1])];
    if (next === undefined) break;
    if (next !== null) [cursor, moves] = [next, moves - 1];
  }
  read(cursor);
  Plotly.relayout("map", { shapes: cursorShapes() });
}

// ---- The tables of areas. Their values follow the cells' in each field. ----

function fillRow(row) {
  const area = Number(row.dataset.row);
  const at = places.length + area;
  const { days, days_change: more, supported_share: supported } = shown.areas;
  const columns = {
    change: [shown.change[at], signed(shown.change[at])],
    interval: [shown.lower?.[at], interval(at)],
    days: [days?.[area], days?.[area]?.toFixed(2)],
    days_change: [more?.[area], signed(more?.[area], 2)],
    supported: [supported[area], `${Math.round(100 * supported[area])}%`],
  };
  for (const [name, [value, text]] of Object.entries(columns)) {
    const cell = row.querySelector(`.${name}`);
    if (!cell) continue;
    cell.dataset.value = value ?? "";
    cell.textContent = value == null ? "–" : text;
  }
  row.classList.toggle("unsupported", supported[area] < 0.5);
}

function sortRows(table) {
  const heading = table.querySelector("[aria-sort]");
  if (!heading) return;
  const sign = heading.getAttribute("aria-sort") === "ascending" ? 1 : -1;
  const cellOf = (row) => row.querySelector(`.${heading.dataset.column}`);
  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const [a, b] = [cellOf(first), cellOf(second)];
    if (heading.dataset.column === "name") return sign * a.textContent.localeCompare(b.textContent);
    return !a.dataset.value - !b.dataset.value || sign * (a.dataset.value - b.dataset.value);
  });
  table.tBodies[0].append(...rows);
}

function sortBy(heading) {
  const table = heading.closest("table");
  const order = heading.getAttribute("aria-sort") === "ascending" ? "descending" : "ascending";
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  sortRows(table);
}

// ---- The curves. ----

function drawCurve(element, curve) {
  const levels = [...new Set(curve.lines.map((line) => line.level))];
  const shade = (level) => `hsl(18, 85%, ${62 - (40 * (levels.indexOf(level) + 1)) / levels.length}%)`;
  const isMain = (line) => line.model === menus[0].options[0].text;
  const lines = curve.lines.map((line) => ({
    x: line.x, y: line.y, mode: "lines", name: `${line.model}, ${line.level}`,
    hovertemplate: "%{fullData.name}<br>%{y:.3r} at %{x:.1f} °C<extra></extra>",
    line: { color: shade(line.level), width: isMain(line) ? 2 : 1.2, dash: isMain(line) ? "solid" : "dot" },
  }));
  const points = { ...curve.observed, mode: "markers", hoverinfo: "skip", marker: { size: 3, color: "#aab2ba", opacity: 0.6 } };
  const axis = (text) => ({ title: { text: plain(text), standoff: 4 }, fixedrange: true, zeroline: false, gridcolor: "#eef0f2" });
  const layout = {
    margin: { l: 46, r: 4, t: 4, b: 38 }, showlegend: false, font: { ...FONT, size: 11 }, dragmode: false,
    xaxis: axis("Daily high (°C)"), yaxis: axis(`${data.label} (${data.unit})`),
  };
  return Plotly.newPlot(element, [points, ...lines], layout, CONFIG);
}

// ---- Keeping it all in step with the controls. ----

const chosenKey = () => menus.map((menu) => menu.selectedIndex).join();

async function load(key) {
  const [texts, delta] = [data.fields[key], key.split(",")[2]];
  const [change, lower, upper] = await Promise.all(texts.slice(0, 3).map((text) => unpack(text, data.decimals)));
  const areas = {};
  for (const [name, text] of Object.entries(data.areas[delta])) areas[name] = await unpack(text, 2);
  const spansZero = texts[3] && (await unpack(texts[3]));
  return { change, lower, upper, spansZero, areas, supported: await unpack(grid.supported[delta]) };
}

async function update() {
  const key = chosenKey();
  document.body.setAttribute("aria-busy", "true");
  const loaded = await load(key);
  if (key !== chosenKey()) return;
  shown = loaded;
  const [model, level, delta, period] = menus.map((menu) => menu.selectedOptions[0].text);
  for (const label of document.querySelectorAll(".case")) {
    label.textContent = `${model}, quantile ${level}, ${delta}, ${period.replace("Whole", "whole")}.`;
  }
  byId("hatch-key").hidden = !shown.lower;
  byId("no-intervals").hidden = Boolean(shown.lower);
  document.querySelectorAll(".areas tbody tr").forEach(fillRow);
  document.querySelectorAll(".areas").forEach(sortRows);
  if (cursor === null) byId("readout").textContent = HINT;
  read(cursor);
  await Plotly.react("map", mapTraces(), mapLayout(), CONFIG);
  document.body.setAttribute("aria-busy", "false");
}

// Plotly cannot redraw in time for the printer, so its drawings scale to the page instead.
function scaleForPrint() {
  for (const svg of document.querySelectorAll(".plot .main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
}

const HINT = byId("readout").textContent;
const map = byId("map");
const shape = (grid.frame[2] - grid.frame[0]) / (grid.frame[3] - grid.frame[1]);
map.style.cssText = `--shape: ${shape}; aspect-ratio: ${shape}; max-width: ${38 * shape}rem`;
await update();
const cellUnder = (event) => cellAt[event.points[0].pointIndex[0]][event.points[0].pointIndex[1]];
map.on("plotly_hover", (event) => read(cellUnder(event)));
map.on("plotly_click", (event) => read(cellUnder(event)));
map.addEventListener("keydown", moveCursor);
byId("controls").addEventListener("change", update);
for (const heading of document.querySelectorAll(".areas thead th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
await Promise.all([...document.querySelectorAll("#curves .plot")].map((plot, i) => drawCurve(plot, data.curves[i])));
for (const plot of document.querySelectorAll(".plot")) plot.on("plotly_afterplot", scaleForPrint);
scaleForPrint();
document.body.dataset.ready = "true";
