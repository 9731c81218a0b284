// The tables that follow the controls: sorted by any column, and saved whole as CSV.

import { changeColumns, peakColumns, peakOf } from "columns.js";
import { saveCsv } from "files.js";
import { ofKind } from "places.js";
import { capitalised, counted, element, isKnown, whole } from "text.js";

const MOST_ROWS = 300; // More than any state has counties. A longer table starts with its first rows.
const FIRST_ROWS = 70;

class PlaceTable {
  // The title of the column that it is sorted by, after "-" if the largest come first.
  order = null;

  constructor(section, pin, onSort) {
    Object.assign(this, { section, pin, onSort, id: section.id, places: ofKind(section.dataset.kind) });
    this.isPeaks = this.id === "peaks";
    this.showsAll = this.places.length <= MOST_ROWS;
    this.frame = section.querySelector(".scroll");
    // The highest monitors of the latest years come first, until the reader sorts.
    if (this.isPeaks) this.places.sort((a, b) => b.current - a.current || (peakOf(b) ?? -1) - (peakOf(a) ?? -1));
    section.querySelector(".all").onclick = () => {
      this.showsAll = true;
      this.fill();
      section.querySelector(`tbody tr:nth-child(${FIRST_ROWS + 1}) button`).focus();
    };
    section.querySelector(".csv").onclick = () => this.save();
  }

  show(state) {
    const { words } = (this.state = state);
    const name = { title: "Name", isText: true, value: (place) => place.title, cell: (place) => this.nameCell(place) };
    this.columns = [name, ...(this.isPeaks ? peakColumns(state) : changeColumns(state, this.places))];
    this.case = this.isPeaks ? { Warming: words.delta } : { Day: words.quantile, Warming: words.delta, Period: words.period };
    this.section.querySelector(".case").textContent = `${capitalised(Object.values(this.case).join(", "))}.`;
    this.fill();
  }

  nameCell(place) {
    const button = element("button", { type: "button", value: place.key, onclick: () => this.pin(place, this) }, place.title);
    return element("th", { scope: "row" }, button, place.note && ` (${place.note})`);
  }

  // Numbers are first sorted from the largest, and text from A.
  heading({ title, isText }) {
    const sort = () => {
      const [first, second] = isText ? [title, `-${title}`] : [`-${title}`, title];
      this.order = this.order === first ? second : first;
      this.fill();
      this.frame.scrollTop = 0;
      this.section.querySelector("[aria-sort] button").focus();
      this.onSort();
    };
    const cell = element("th", { scope: "col", className: isText ? "text" : "" }, element("button", { type: "button", onclick: sort }, title));
    if (this.signOf(title)) cell.setAttribute("aria-sort", this.signOf(title) > 0 ? "ascending" : "descending");
    return cell;
  }

  signOf(title) {
    return this.order === title ? 1 : this.order === `-${title}` ? -1 : 0;
  }

  // Places without a value come last, either way.
  sorted() {
    const column = this.columns.find(({ title }) => this.signOf(title));
    if (!column) return this.places;
    const sign = this.signOf(column.title);
    const compare = ([a], [b]) => (typeof a === "string"
      ? sign * a.localeCompare(b)
      : isKnown(b) - isKnown(a) || sign * (a - b) || 0);
    return this.places.map((place) => [column.value(place), place]).sort(compare).map(([, place]) => place);
  }

  fill() {
    const places = this.sorted().slice(0, this.showsAll ? undefined : FIRST_ROWS);
    const rows = places.map((place) => {
      const cells = this.columns.map((column) => Object.assign(column.cell(place), { className: column.isText ? "text" : "" }));
      return element("tr", { className: this.state.values.supported[place.at] < 0.5 ? "unsupported" : "" }, ...cells);
    });
    this.section.querySelector("thead").replaceChildren(element("tr", {}, ...this.columns.map((it) => this.heading(it))));
    this.section.querySelector("tbody").replaceChildren(...rows);
    const corner = this.section.querySelector("thead th");
    this.frame.style.setProperty("--heading", `${corner.offsetHeight + 4}px`);
    this.frame.style.setProperty("--names", `${corner.offsetWidth + 4}px`);
    const more = this.section.querySelector(".all");
    Object.assign(more, { hidden: places.length === this.places.length, textContent: `Show all ${whole(this.places.length)}` });
    this.section.querySelector(".shown").textContent = `${more.hidden ? "" : `The first ${places.length} of `}${counted(this.places.length, "row")}.`;
  }

  focusOn(key) {
    [...this.section.querySelectorAll("tbody button")].find((button) => button.value === key)?.focus();
  }

  save() {
    const columns = this.columns.slice(1);
    const header = ["Code", "Name", "State", ...Object.keys(this.case), ...columns.flatMap((it) => it.headings)];
    const rows = this.sorted().map((place) =>
      [place.id, place.name, place.state, ...Object.values(this.case), ...columns.flatMap((it) => it.fields(place))]);
    saveCsv([header, ...rows], `${this.section.querySelector("h2").textContent} ${Object.values(this.case).join(" ")}`);
  }
}

export const placeTables = (pin, onSort) => [...document.querySelectorAll("section[data-kind]")].map((it) => new PlaceTable(it, pin, onSort));
