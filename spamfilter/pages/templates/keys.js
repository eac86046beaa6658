// Keyboard shortcuts. Every one of them is also a link or a button, so the page works without this.
const rows = [...document.querySelectorAll(".rows li")];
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

// Teaching loads the page again, so the place in the list is carried over.
document.addEventListener("submit", (event) => {
  if (event.target.method === "post") {
    sessionStorage.place = JSON.stringify([rows.indexOf(currentRow()), scrollY]);
  }
});
if (sessionStorage.place) {
  const [index, top] = JSON.parse(sessionStorage.place);
  delete sessionStorage.place;
  if (rows.length) scrollTo(0, top);
  rows[Math.min(index, rows.length - 1)]?.focus({ preventScroll: true });
}
