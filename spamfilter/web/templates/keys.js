// Keys, and forms that are sent without leaving the page. All of it works without this file too.
//
// A form is read when it is pressed, and names its message. Requests go one at a time, in order.
// Rows change where they are, and none comes or goes, so a later key or click hits what was seen.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const currentRow = () => document.activeElement?.closest("[data-mail]");
const twinsOf = (row) => (row ? all(`[data-mail="${row.dataset.mail}"]`) : []);
const here = () => location.pathname + location.search;
const waiting = []; // the first is under way
const edited = new Set(); // fields that have been changed since their form was last sent
let failures = 0;
let lastRow = null; // j and k go on from it, wherever the focus has gone since
let leave = null; // going to another page, which waits for them

function move(step) {
  const rows = all("[data-mail]");
  const next = lastRow ? rows.indexOf(lastRow) + step : 0;
  rows[Math.max(0, Math.min(next, rows.length - 1))]?.focus();
}

document.addEventListener("focusin", () => (lastRow = currentRow() ?? lastRow));
document.addEventListener("input", (event) => {
  edited.add(event.target);
  if (event.target.name.endsWith("_threshold")) document.querySelector("#preview")?.remove();
});

addEventListener("pagehide", () => {
  const place = lastRow ? [lastRow.id, lastRow.dataset.mail] : [];
  sessionStorage.setItem(here(), JSON.stringify(place));
});

// After Back the list may have changed, and the row may be in only one of its lists.
addEventListener("DOMContentLoaded", () => {
  if (performance.getEntriesByType("navigation")[0]?.type !== "back_forward") return;
  const [id, mail] = JSON.parse(sessionStorage.getItem(here())) ?? [];
  const twins = twinsOf({ dataset: { mail } });
  (twins.find((row) => row.id === id) ?? twins[0])?.focus();
});

function teach(label) {
  const row = currentRow() ?? document.querySelector(".alone [data-mail]");
  row?.querySelector(`.teach [value=${label}]`).click();
}

// Which action is the last is known only when those before it have been answered. Nothing is
// undone unseen: if the notice does not show it, this brings the notice back.
function undoLast() {
  const before = failures;
  enqueue(null, "Undoing…", () => {
    if (failures !== before) return null;
    const [button, notice] = ["#undo", "#notice"].map((id) => document.querySelector(id));
    const body = new URLSearchParams({ reopen: "yes", back: notice.dataset.back });
    return button ? requestOf(button) : { address: "/notice", body };
  });
}

const keys = {
  j: () => move(1),
  k: () => move(-1),
  s: () => teach("spam"),
  h: () => teach("ham"),
  u: undoLast,
  "/": () => document.querySelector("[type=search]")?.focus(),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox]), textarea, select")) {
    if (event.key === "Escape") event.target.blur();
  } else if (event.key === "Enter" && event.target.matches("[data-mail]")) {
    event.target.querySelector("a").click();
  } else if (Object.hasOwn(keys, event.key) && !(event.repeat && "shu".includes(event.key))) {
    event.preventDefault();
    keys[event.key]();
  }
});

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]");
  if (event.detail > 1 && event.target.closest("a, button")) {
    event.preventDefault(); // by the second half of a double click, something else may be here
  } else if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    holdBack(event, () => location.assign(link.href));
  }
});

document.addEventListener("submit", (event) => {
  const [form, button] = [event.target, event.submitter];
  if (!(form.matches(".act") || button?.matches(".act"))) return holdBack(event, () => form.submit());
  event.preventDefault();
  const [request, row] = [requestOf(button), form.closest("[data-mail]")];
  const doing = button.dataset.doing ?? "One moment…";
  (row ?? lastRow)?.focus({ preventScroll: true });
  for (const field of form.elements) edited.delete(field);
  for (const twin of twinsOf(row)) {
    setState(twin, "busy", doing);
    for (const each of all(`button[name=${button.name}]`, twin)) {
      each.ariaPressed = each.value === button.value;
    }
  }
  enqueue(row, doing, () => request);
});

addEventListener("beforeunload", (event) => waiting.length && event.preventDefault());
addEventListener("pageshow", () => (leave = null));

function holdBack(event, go) {
  leave = go;
  if (waiting.length) event.preventDefault();
}

function requestOf(button) {
  const body = new URLSearchParams(new FormData(button.form, button));
  return { address: button.getAttribute("formaction") ?? button.form.action, body };
}

async function enqueue(row, doing, prepare) {
  if (waiting.push({ row, doing, prepare }) > 1) return say(doing);
  if (leave) stop();
  while (waiting.length) {
    const { row, prepare } = waiting[0];
    const request = prepare();
    if (request) say(waiting.at(-1).doing);
    const answer = request && (await send(request));
    waiting.shift();
    if (answer) keepingPlace(() => (answer.page ? show(row, answer) : fail(row, answer.problem)));
  }
  leave?.();
}

async function send({ address, body }) {
  const unknown = "This may or may not have been done; reload the page to see.";
  try {
    const response = await fetch(address, { method: "POST", body });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (response.ok && page.querySelector("#notice")) return { page, address: response.url };
    const cause = page.querySelector("#problem")?.textContent;
    const isRefused = cause && !response.redirected && response.status < 500;
    return { problem: isRefused ? `Not done: ${cause}` : `${unknown} ${cause ?? ""}` };
  } catch {
    return { problem: `There was no answer. ${unknown}` };
  }
}

// A row on which something failed says so until it is tried again.
function show(acted, { page, address }) {
  const touched = all("[data-mail]", page.querySelector("#touched").content);
  for (const fresh of [...all("[data-mail]", page), ...touched]) {
    if (waiting.some(({ row }) => row?.dataset.mail === fresh.dataset.mail)) continue;
    for (const row of twinsOf(fresh)) {
      if (row.matches(".failed") && row.dataset.mail !== acted?.dataset.mail) continue;
      setState(row, "");
      [...row.children].forEach((part, index) => update(part, fresh.children[index]));
    }
  }
  for (const part of all("[data-live]")) update(part, page.getElementById(part.id));
  if (new URL(address).pathname === location.pathname) history.replaceState(null, "", address);
}

// What has not changed is left alone, since a finger or the focus may be on it. So is whatever was
// typed or ticked while the answer was awaited.
function update(part, fresh) {
  if (!fresh || part.innerHTML === fresh.innerHTML) return;
  const focused = part.contains(document.activeElement) && document.activeElement;
  const kept = [...edited].filter((field) => part.contains(field));
  part.replaceChildren(...fresh.cloneNode(true).childNodes);
  part.title = fresh.title;
  for (const field of kept) counterpart(field, part)?.replaceWith(field);
  if (focused?.form) counterpart(focused, part)?.focus({ preventScroll: true });
}

function counterpart(field, within) {
  const key = (each) => [each.form?.getAttribute("action"), each.type, each.name].join();
  return all("input", within).find((each) => each === field || key(each) === key(field));
}

function fail(row, problem) {
  failures += 1;
  say(problem, "failed");
  for (const twin of twinsOf(row)) {
    setState(twin, "failed", problem);
    for (const button of all("button", twin)) button.ariaPressed = null;
  }
}

function say(text, state = "") {
  const said = Object.assign(document.createElement("p"), { textContent: text });
  said.className = `toast ${state}`;
  document.querySelector("#notice").replaceChildren(said);
}

function setState(row, state, text) {
  row.className = state;
  row.ariaBusy = state === "busy";
  keepHeights(all(".fate", row));
  if (text) Object.assign(row.querySelector(".fate"), { textContent: text, title: text });
}

// Scrolling makes up for what grows above a row. It cannot for what shrinks, at the top of the
// page, so nothing may.
function keepingPlace(change) {
  const row = currentRow() ?? document.querySelector("[data-mail]");
  if (!row) return change();
  const top = row.getBoundingClientRect().top;
  keepHeights(all("main [data-live], .fate"));
  change();
  const growth = row.getBoundingClientRect().top - top;
  document.body.style.minHeight = `${scrollY + growth + innerHeight}px`;
  scrollBy(0, growth);
}

function keepHeights(parts) {
  const heights = parts.map((part) => part.getBoundingClientRect().height);
  parts.forEach((part, index) => (part.style.minHeight = `${heights[index]}px`));
}
