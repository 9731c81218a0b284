// The tables that follow the controls: sorted by any column, and saved whole as CSV.

import { changeColumns, peakColumns, peakOf } from "columns.js";
import { saveCsv } from "files.js";
import { ofKind } from "places.js";
import { capitalised, counted, element, isKnown, whole } from "text.js";

const FIRST_ROWS = 70;

class PlaceTable {
  constructor(section, pin) {
    Object.assign(this, { section, pin, places: ofKind(section.dataset.kind), isPeaks: section.id === "peaks" });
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
    const button = element("button", { type: "button", onclick: () => this.pin(place) }, place.title);
    return element("th", { scope: "row" }, button, place.note && ` (${place.note})`);
  }

  heading({ title, isText }) {
    const sort = () => {
      this.order = { title, sign: this.order?.title === title ? -this.order.sign : 1 };
      this.fill();
      this.section.querySelector("[aria-sort] button").focus();
    };
    const cell = element("th", { scope: "col", className: isText ? "text" : "" }, element("button", { type: "button", onclick: sort }, title));
    if (this.order?.title === title) cell.setAttribute("aria-sort", this.order.sign > 0 ? "ascending" : "descending");
    return cell;
  }

  // Places without a value come last, either way.
  sorted() {
    const column = this.columns.find(({ title }) => title === this.order?.title);
    if (!column) return this.places;
    const compare = ([a], [b]) => (typeof a === "string"
      ? this.order.sign * a.localeCompare(b)
      : isKnown(b) - isKnown(a) || this.order.sign * (a - b) || 0);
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
    const more = this.section.querySelector(".all");
    Object.assign(more, { hidden: places.length === this.places.length, textContent: `Show all ${whole(this.places.length)}` });
    this.section.querySelector(".shown").textContent = `${more.hidden ? "" : `The first ${places.length} of `}${counted(this.places.length, "row")}.`;
  }

  save() {
    const columns = this.columns.slice(1);
    const header = ["Code", "Name", "State", ...Object.keys(this.case), ...columns.flatMap((it) => it.headings)];
    const rows = this.sorted().map((place) =>
      [place.id, place.name, place.state, ...Object.values(this.case), ...columns.flatMap((it) => it.fields(place))]);
    saveCsv([header, ...rows], `${this.section.querySelector("h2").textContent} ${Object.values(this.case).join(" ")}`);
  }
}

export const placeTables = (pin) => [...document.querySelectorAll("section[data-kind]")].map((it) => new PlaceTable(it, pin));
