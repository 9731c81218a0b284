// Keeping the map, the pinned place, the tables and the address in step with the controls.

import { menus, readAddress, ticks, writeAddress } from "address.js";
import { showCard } from "card.js";
import { byId, load } from "data.js";
import { watchDownloads } from "files.js";
import { saveImage } from "image.js";
import { layerOf } from "layers.js";
import { showMap } from "map.js";
import { colourCells } from "paint.js";
import { watchSearch } from "search.js";
import { placeTables } from "tables.js";

const tables = placeTables(pin);
let [state, place, turn] = [undefined, undefined, 0];

async function update() {
  const own = ++turn;
  document.body.setAttribute("aria-busy", "true");
  const [delta, period] = ["delta", "period"].map((id) => byId(id).selectedIndex);
  const values = state?.loaded === `${delta} ${period}` ? state.values : await load(delta, period);
  if (own !== turn) return; // A later choice has overtaken this one.
  state = {
    place, values, loaded: `${delta} ${period}`,
    show: byId("show").value,
    level: byId("quantile").selectedIndex,
    words: Object.fromEntries(menus.map((menu) => [menu.id, menu.selectedOptions[0].dataset.phrase])),
    ...Object.fromEntries(ticks.map((tick) => [tick.id, tick.checked])),
  };
  state.layer = layerOf(state);
  state.cells = colourCells(state.layer, values.supported);
  byId("zoom").disabled = place?.x == null;
  showCard(state);
  showMap(state);
  for (const table of tables) table.show(state);
  document.body.setAttribute("aria-busy", "false");
}

function change() {
  byId("link-note").textContent = "";
  writeAddress(place);
  return update();
}

function goTo(target) {
  target.focus({ preventScroll: true });
  target.scrollIntoView({ block: target.id === "place" ? "nearest" : "start" });
}

async function pin(next) {
  place = next;
  await change();
  if (place) goTo(byId("place"));
  else byId("search").focus();
}

async function follow() {
  const asked = readAddress();
  place = asked.place;
  byId("link-note").textContent = asked.missing.length ? `The link asks for what this report lacks: ${asked.missing.join(", ")}.` : "";
  await update();
  if (place) goTo(byId("place"));
}

watchSearch(pin);
addEventListener("hashchange", follow);
byId("controls").addEventListener("change", change);
byId("save-image").onclick = () => saveImage(state);
byId("unpin").onclick = () => pin();
byId("print").onclick = () => print();
watchDownloads(document);
// Following a link within the page must not replace the case in the address.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    event.preventDefault();
    goTo(byId(link.hash.slice(1)));
  };
}
await follow();
document.body.dataset.ready = "true";
