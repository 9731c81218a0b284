// The map's cells. A cell is a position in the list of the region's cells; x and y are in km.

import { data, unpack } from "data.js";

export const grid = data.map;
const COASTAL_KM = 60;
const [spots, filled] = await Promise.all([unpack(grid.cells), unpack(grid.filled)]);
export const [lat, lon] = await Promise.all([unpack(grid.lat, 2), unpack(grid.lon, 2)]);
export const cellCount = spots.length;
const cells = new Map(Array.from(spots, (spot, cell) => [spot, cell]));

export const rowOf = (cell) => Math.floor(spots[cell] / grid.columns);
export const columnOf = (cell) => spots[cell] % grid.columns;
export const isOnGrid = (row, column) => row >= 0 && row < grid.rows && column >= 0 && column < grid.columns;
export const cellAt = (row, column) => (isOnGrid(row, column) ? cells.get(row * grid.columns + column) : undefined);

export function centreOf(cell) {
  return { x: grid.west + (columnOf(cell) + 0.5) * grid.cell, y: grid.north - (rowOf(cell) + 0.5) * grid.cell };
}

export function cellUnder({ x, y }) {
  return cellAt(Math.floor((grid.north - y) / grid.cell), Math.floor((x - grid.west) / grid.cell));
}

// The cell that holds a point or else the nearest, as `Study.at` takes it. Undefined if it has no value.
export function nearestCell(point) {
  let best;
  for (let cell = 0; cell < cellCount; cell++) {
    const { x, y } = centreOf(cell);
    const km = Math.hypot(x - point.x, y - point.y);
    if (km <= (best?.km ?? COASTAL_KM)) best = { cell, km };
  }
  if (!best || !filled[best.cell]) return undefined;
  return { ...best, isOwn: best.cell === cellUnder(point) };
}
