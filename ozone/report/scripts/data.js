// The numbers that page.py put in the page. A vector holds the map's cells, then the named places.

export const byId = (id) => document.getElementById(id);
export const data = JSON.parse(byId("data").textContent);
export const hasScenarios = data.answers.length > 1;
const MISSING = -(2 ** 30);

// The reverse of `pack` in page_data.py. A missing value is NaN.
export async function unpack(text, decimals = 0) {
  const packed = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const [n, steps] = [bytes.length / 4, 10 ** decimals];
  const values = new Float64Array(n);
  for (let i = 0, total = 0; i < n; i++) {
    const word = bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24);
    total += (word >>> 1) ^ -(word & 1);
    values[i] = total === MISSING ? NaN : total / steps;
  }
  return values;
}

const unpackAll = (texts, decimals) => Promise.all(texts.map((text) => unpack(text, decimals)));

// The reverse of `pack_estimates`: for each level, a function from a position to its estimate.
async function unpackEstimates(texts, levels, decimals = data.decimals) {
  const [marks, change, below, further] = await unpackAll(texts);
  const [n, steps] = [marks.length / levels, 10 ** decimals];
  for (const vector of [change, below ?? []]) {
    for (let at = n; at < vector.length; at++) vector[at] += vector[at - n];
  }
  return Array.from({ length: levels }, (_, level) => (position) => {
    const at = level * n + position;
    const lower = (change[at] - below?.[at]) / steps;
    const upper = (change[at] + below?.[at] + further?.[at]) / steps;
    const spansZero = !Number.isNaN(lower) && Math.abs(marks[at]) < 2;
    return { value: change[at] / steps, lower, upper, sign: Math.sign(marks[at]), spansZero, decimals };
  });
}

// The reverse of `pack_lines`: by shape, a path in km and its west, south, east and north.
export async function unpackLines(packed) {
  const [x, y] = await unpackAll([packed.x, packed.y], 1);
  const [line, shape] = await unpackAll([packed.line, packed.shape]);
  const shapes = [];
  x.forEach((_, i) => {
    const own = (shapes[shape[i]] ??= { path: new Path2D(), bounds: [x[i], y[i], x[i], y[i]] });
    own.path[line[i] === line[i - 1] ? "lineTo" : "moveTo"](x[i], y[i]);
    const [west, south, east, north] = own.bounds;
    own.bounds = [Math.min(west, x[i]), Math.min(south, y[i]), Math.max(east, x[i]), Math.max(north, y[i])];
  });
  return shapes;
}

async function mapValues(object, load) {
  const entries = Object.entries(object).map(async ([key, value]) => [key, await load(value)]);
  return Object.fromEntries(await Promise.all(entries));
}

// Everything for one Δ and period, each given as its position in its menu.
export async function load(delta, period) {
  const rest = data.rest[delta];
  return {
    changes: await mapValues(data.changes[delta][period], (texts) => unpackEstimates(texts, byId("quantile").length)),
    supported: await unpack(rest.supported, 2),
    days: await mapValues(rest.days, async ([change, ...others]) => {
      const [before, lowestYear, highestYear] = await unpackAll(others, data.dayDecimals);
      return { change: (await unpackEstimates(change, 1, data.dayDecimals))[0], before, lowestYear, highestYear };
    }),
    // These two hold the named places only.
    people: await Promise.all(rest.people.map((texts) => unpackAll(texts))),
    peaks: await mapValues(rest.peaks, async ([change, ...others]) => {
      const [warmed, toExceed, isNew] = await unpackAll(others, 2);
      return { change: (await unpackEstimates(change, 1))[0], warmed, toExceed, isNew };
    }),
  };
}

// The answer nearest to zero. Its sign is 0 unless all the answers share one.
export function leastOf(answers) {
  const least = answers.reduce((a, b) => (Math.abs(a.value) <= Math.abs(b.value) ? a : b));
  const isMixed = answers.some((answer) => answer.sign !== least.sign);
  const value = answers.some((answer) => Number.isNaN(answer.value)) ? NaN : least.value;
  return {
    value,
    isMixed,
    sign: isMixed ? 0 : least.sign,
    hasInterval: !Number.isNaN(least.lower),
    spansZero: answers.some((it) => it.spansZero),
  };
}

// What all the scenarios share at one place.
export const agreed = (values, level, at) => leastOf(data.answers.map((name) => values.changes[name][level](at)));
