// Keyboard shortcuts. Every one of them is also a link or a button, so the page works without this.
// It runs before the page is drawn, so that no click gets past the guard at its end.
let rows = [];
const currentRow = () => document.activeElement.closest(".rows li");

function move(step) {
  const next = currentRow() ? rows.indexOf(currentRow()) + step : 0;
  rows[Math.max(0, Math.min(next, rows.length - 1))]?.focus();
}

function teach(label) {
  const scope = rows.length ? currentRow() : document;
  scope?.querySelector(`.teach button[value=${label}]`)?.click();
}

const actions = {
  j: () => move(1),
  k: () => move(-1),
  s: () => teach("spam"),
  h: () => teach("ham"),
  u: () => document.querySelector("#undo")?.click(),
  "/": () => document.querySelector("[type=search]")?.focus(),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
  } else if (event.key === "Enter" && rows.includes(event.target)) {
    event.target.querySelector("a").click();
  } else if (Object.hasOwn(actions, event.key) && !(event.repeat && "shu".includes(event.key))) {
    event.preventDefault();
    actions[event.key]();
  }
});

// Teaching loads the page again, and rows come and go, so the place is carried over by their ids.
const last = JSON.parse(sessionStorage.place ?? "null");
delete sessionStorage.place;
let click = null;

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  const row = event.target.closest(".rows li") ?? currentRow();
  const ids = row ? [row, row.nextElementSibling, row.previousElementSibling].map((x) => x?.id) : [];
  const top = row?.getBoundingClientRect().top;
  sessionStorage.place = JSON.stringify({ ids, top, scroll: scrollY, click });
});

document.addEventListener("DOMContentLoaded", () => {
  rows = [...document.querySelectorAll(".rows li")];
  if (!last || !rows.length) return;
  const row = last.ids.map((id) => id && document.getElementById(id)).find(Boolean);
  scrollTo(0, row ? scrollY + row.getBoundingClientRect().top - last.top : last.scroll);
  row?.focus();
});

// The second half of a double click may land on the new page, where another row has slid under it.
document.addEventListener("click", (event) => {
  if (!event.detail || !event.target.closest("button")) return;
  const before = click ?? last?.click;
  click = { x: event.screenX, y: event.screenY, time: Date.now() };
  const isNear = before && Math.hypot(click.x - before.x, click.y - before.y) < 6;
  if (event.detail > 1 || (isNear && click.time - before.time < 500)) event.preventDefault();
});
