// Everything that can be pinned. `key` names a place in the address, and `at` in the vectors.

import { data, unpack, unpackLines } from "data.js";
import { cellCount, centreOf, lat, lon } from "grid.js";

const NEAR_KM = 25;
const NEAREST_KM = 40;
const outlines = await unpackLines(data.outlines);
const columns = Object.entries(data.named);

export const named = data.named.id.map((_, index) => {
  const place = Object.fromEntries(columns.map(([name, values]) => [name, values[index]]));
  const title = {
    county: `${place.name}, ${place.state}`,
    monitor: place.name && place.name !== place.id ? `${place.name} (${place.id})` : place.id,
  }[place.kind] ?? place.name;
  const key = `${place.kind}:${place.id}`;
  return { ...place, index, at: cellCount + index, key, title, outline: outlines[index] };
});

const byKey = new Map(named.map((place) => [place.key, place]));
// The parts of an analysis that are about one area, such as its briefing on attainment.
export const briefings = [...document.querySelectorAll("[data-subject]")].map((contents) => {
  const name = contents.dataset.subject;
  const briefing = { kind: "briefing", name, title: name, key: `briefing:${name}`, contents };
  while (byKey.has(briefing.key)) briefing.key += "+";
  byKey.set(briefing.key, briefing);
  return briefing;
});

export function find(key) {
  if (!key?.startsWith("cell:")) return byKey.get(key);
  const cell = lat.findIndex((_, it) => cellKey(it) === key);
  return cell < 0 ? undefined : cellPlace(cell);
}

export const ofKind = (kind) => named.filter((place) => place.kind === kind);
export const countyOf = (place) => find(`county:${place.county}`);

const [county, x, y, population] = await Promise.all(["county", "x", "y", "population"].map((name) => unpack(data.cities[name])));

// Largest first. A smaller town with the same name in the same state also gives its county.
export const cities = data.cities.name.map((name, i) => {
  const state = data.cities.state[i];
  const city = { kind: "city", name, state, county: String(county[i]).padStart(5, "0"), x: x[i] / 1000, y: y[i] / 1000, size: population[i] };
  city.title = `${name}, ${state}`;
  if (find(`city:${city.title}`)) city.title += ` (${countyOf(city)?.name ?? city.county})`;
  city.key = `city:${city.title}`;
  byKey.set(city.key, city);
  return city;
});

// Without the run's own head counts, a county's size is that of its towns.
for (const city of cities) if (countyOf(city)) countyOf(city).size = (countyOf(city).size ?? 0) + city.size;
for (const place of ofKind("county")) place.size = place.population ?? place.size ?? 0;

// Each area's recorded days above the standard are the mean of its monitors'.
const recorded = new Map();
for (const monitor of ofKind("monitor").filter((it) => it.observed_days != null)) {
  for (const area of areasOf(monitor)) recorded.set(area, [...(recorded.get(area) ?? []), monitor.observed_days]);
}
for (const [area, days] of recorded) {
  area.recording = days.length;
  area.observed_days = Number((days.reduce((a, b) => a + b) / days.length).toFixed(data.dayDecimals));
}

function areasOf(monitor) {
  const own = Object.entries(data.areaMonitors).filter(([, sites]) => sites.includes(monitor.id));
  const keys = ["region:all", `state:${monitor.county.slice(0, 2)}`, `county:${monitor.county}`, ...own.map(([id]) => `area:${id}`)];
  return keys.map(find).filter(Boolean);
}

export function monitorsIn(place) {
  const belongs = {
    region: () => true,
    state: (monitor) => monitor.state === place.state,
    county: (monitor) => monitor.county === place.id,
    monitor: (monitor) => monitor === place,
  }[place.kind];
  return belongs ? ofKind("monitor").filter(belongs) : [];
}

const cellKey = (cell) => `cell:${lat[cell].toFixed(2)},${lon[cell].toFixed(2)}`;
export const ruler = document.createElement("canvas").getContext("2d");

// One cell of the map as a place, named for the largest city near it.
export function cellPlace(cell) {
  const centre = centreOf(cell);
  const within = (km) => cities.find((city) => Math.hypot(city.x - centre.x, city.y - centre.y) < km);
  const town = within(NEAR_KM) ?? within(NEAREST_KM);
  const degrees = `${lat[cell].toFixed(2)}° N ${(-lon[cell]).toFixed(2)}° W`;
  const holds = ({ outline }) => outline && ruler.isPointInPath(outline.path, centre.x, centre.y, "evenodd");
  return {
    kind: "cell",
    key: cellKey(cell),
    at: cell,
    ...centre,
    name: town ? `Near ${town.name}` : degrees,
    title: town ? `Near ${town.title}, ${degrees}` : degrees,
    get county() { return ofKind("county").find(holds)?.id; },
  };
}
