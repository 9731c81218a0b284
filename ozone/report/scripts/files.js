// Saving files from the page, and tables as CSV.

import { data } from "data.js";
import { element } from "text.js";

// Text that a spreadsheet would run, as in store/tables.py. Plain numbers are harmless.
const FORMULA = /^(?![-+]?[\d.]+$)'*(\s*[=+\-@]|[\t\r])/;

const NUMBER = String.raw`[+−-]?(?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?`;
const UNIT = String.raw`%| [^\s\d()]\S*(?: pattern| globally)?`;
// As in "+2.35 ppb (+1.16 to +3.53)", "0.0571 (0.0022)" and "+1.5 to +4.8".
const FORMS = [
  String.raw`(?<value>${NUMBER})(?<unit>${UNIT})?(?: \((?:90% interval )?(?<lower>${NUMBER})%? to (?<upper>${NUMBER})%?\))?`,
  String.raw`(?<value>${NUMBER}) \((?<SD>${NUMBER})\)`,
  String.raw`(?<lower>${NUMBER})%? to (?<upper>${NUMBER})(?<unit>${UNIT})?`,
].map((form) => new RegExp(`^${form}$`));

const named = (title) => (title.includes(data.region) ? title : `${data.region.replace(/^the /, "")} ${title}`);
export const banners = () => [...document.querySelectorAll(".banner")].map((it) => it.textContent);

export function save(blob, title, suffix) {
  const words = `${data.synthetic ? "synthetic " : ""}${named(title)}`.toLowerCase().match(/[\p{L}\p{N}]+(\.\d+)?/gu);
  const link = element("a", { href: URL.createObjectURL(blob), download: `${words.join("-").slice(0, 160)}.${suffix}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function field(value) {
  if (typeof value === "number") return Number.isFinite(value) ? String(value) : "";
  const text = String(value ?? "");
  return `"${(FORMULA.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

// Every row names the study and keeps its caveats. The byte order mark tells Excel that it is UTF-8.
export function saveCsv([header, ...rows], title, doubt = "") {
  const caveats = [...banners(), doubt, data.caveats].filter(Boolean).join(" ");
  const whole = [[...header, "Table", "Study", "Caveats"], ...rows.map((row) => [...row, title, data.region, caveats])];
  const lines = whole.map((row) => `${row.map(field).join(",")}\r\n`);
  save(new Blob(["\ufeff", ...lines], { type: "text/csv" }), title, "csv");
}

// A cell's numbers and unit by name, or else its text as the value.
function partsOf(cell) {
  const text = cell.textContent.replaceAll("\u00a0", " ").trim();
  if (text === "–") return {};
  const found = cell.tagName === "TD" && FORMS.map((form) => form.exec(text)).find(Boolean);
  if (!found) return { value: text };
  const parts = Object.entries(found.groups).filter(([, part]) => part);
  return Object.fromEntries(parts.map(([name, part]) => [name, name === "unit" ? part.trim() : Number(part.replace("−", "-").replaceAll(",", ""))]));
}

// A table as it reads, with a column for each number that its cells hold.
export function saveTable(table, title, doubt) {
  const [header, ...rows] = [...table.rows].map((row) => [...row.cells].map(partsOf));
  const columns = header.flatMap(({ value: heading }, at) => {
    const names = ["value", "lower", "upper", "SD", "unit"].filter((name) => rows.some((row) => name in row[at]));
    return (names.length ? names : ["value"]).map((name) =>
      [name === "value" ? heading : `${heading}, ${name}`, ...rows.map((row) => row[at][name])]);
  });
  saveCsv(columns[0].map((_, line) => columns.map((column) => column[line])), title, doubt);
}

// Let each fixed table's button save it.
export function watchDownloads(within) {
  for (const block of within.querySelectorAll(".fixed")) {
    const subject = block.closest("[data-subject]")?.dataset.subject;
    block.querySelector(".csv").onclick = () => saveTable(block.querySelector("table"), [subject, block.querySelector("caption").textContent].filter(Boolean).join(": "));
  }
}
