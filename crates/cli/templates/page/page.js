// Filters the rows and opens a cluster's explanation. It only shows, hides and copies what the
// server has rendered, and never turns text into markup.
// @ts-check
"use strict";

/** @typedef {Map<string, string[]>} Labels A key can have several values, as with Terraform's tags. */
/** @typedef {(labels: Labels) => boolean | undefined} Term It gives undefined for a value that is hidden. */
/** @typedef {{body: HTMLTableSectionElement, text: string, kinds: string[], labels: Labels}} Row */

/** @param {string} id @returns {any} */
const byId = (id) => document.getElementById(id);

/** @type {HTMLTableElement} */
const table = byId("fleet");
/** @type {HTMLDialogElement} */
const dialog = byId("explain");
/** The filters, by the name that each has in the address. @type {Record<string, HTMLInputElement>} */
const fields = { search: byId("search"), labels: byId("labels"), show: byId("show") };
const rowsAtOnce = Number(table.dataset.rowsAtOnce);
const OLD_MINUTES = 15;
const MAX_SUGGESTIONS = 200;

const rows = Array.from(table.tBodies, readRow);
let limit = rowsAtOnce;
let explained = "";

/** @param {HTMLTableSectionElement} body @returns {Row} */
function readRow(body) {
  const labels = new Map();
  for (const chip of body.querySelectorAll(".labels span")) {
    const [key, ...value] = (chip.textContent ?? "").split("=");
    labels.set(key, [...(labels.get(key) ?? []), value.join("=")]);
  }
  const text = `${body.textContent} ${body.dataset.server}`.toLowerCase();
  return { body, text, labels, kinds: (body.dataset.kinds ?? "").split(" ") };
}

/** One term of a selector as `kubectl -l` takes it. @param {string} text @returns {Term | null} */
function parseTerm(text) {
  const presence = text.match(/^(!?)\s*([\w./-]+)$/);
  if (presence) return (labels) => labels.has(presence[2]) === !presence[1];
  const match =
    text.match(/^([\w./-]+)\s*(==?|!=)\s*([^\s=!(),]*)$/) ?? text.match(/^([\w./-]+)\s+(in|notin)\s*\(([^()]*)\)$/);
  if (!match) return null;
  const [, key, operator, list] = match;
  const values = list.split(",").map((value) => value.trim());
  const isNegated = operator === "!=" || operator === "notin";
  return (labels) => {
    const own = labels.get(key) ?? [];
    return own.includes("(hidden)") ? undefined : values.some((value) => own.includes(value)) !== isNegated;
  };
}

/** @param {string} selector @returns {string[]} */
function splitTerms(selector) {
  const terms = selector.split(/,(?![^(]*\))/);
  return terms.map((term) => term.trim()).filter(Boolean);
}

/** Shows the first rows that pass the filters, and returns all that do. @returns {Row[]} */
function filter() {
  const texts = splitTerms(fields.labels.value);
  const terms = texts.map(parseTerm);
  const mistyped = texts[terms.indexOf(null)];
  const words = fields.search.value.toLowerCase().split(/\s+/);
  const kind = fields.show.value;
  const candidates = rows.filter(
    (row) => (!kind || row.kinds.includes(kind)) && words.every((word) => row.text.includes(word)),
  );
  /** @param {Row} row */
  const verdicts = (row) => terms.map((term) => (row.kinds.includes("labels-unknown") ? undefined : term?.(row.labels)));
  const possible = candidates.filter((row) => !verdicts(row).includes(false));
  const matching = possible.filter((row) => !verdicts(row).includes(undefined));
  const unjudged = possible.length - matching.length;
  const shown = new Set(matching.slice(0, limit));
  for (const row of rows) row.body.toggleAttribute("hidden", !shown.has(row));

  const all = `${rows.length} cluster${rows.length === 1 ? "" : "s"}`;
  const found = matching.length === rows.length ? all : `${matching.length} of ${all}`;
  const cut = shown.size < matching.length ? ` The first ${shown.size} are shown.` : "";
  const doubt = unjudged ? ` ${unjudged} more could not be judged, since a label is hidden or unknown.` : "";
  byId("shown").textContent = mistyped
    ? `"${mistyped}" is no label filter. Write key=value, key!=value, key in (a, b), key or !key.`
    : `${found}, problems first.${cut}${doubt}`;
  byId("shown").className = mistyped ? "aside bad" : "aside";
  fields.labels.setAttribute("aria-invalid", String(Boolean(mistyped)));
  byId("more").hidden = !cut;
  return matching;
}

/** Opens the explanation of the cluster with this id, or else closes it. @param {string} id */
function explain(id) {
  const body = rows.find((row) => row.body.dataset.id === id)?.body;
  explained = body ? id : "";
  if (!body) return dialog.close();
  const parts = [...body.querySelectorAll(".trouble"), body.querySelector("template")?.content];
  byId("explain-title").textContent = body.querySelector("button")?.textContent;
  byId("explain-where").textContent = [id, body.dataset.server].filter(Boolean).join(" · ");
  byId("explain-body").replaceChildren(...parts.map((part) => part?.cloneNode(true)));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}

/** The address keeps the filters and the open cluster, for a reload or a link to a colleague. */
function saveView() {
  const view = Object.entries(fields).map(([name, field]) => [name, field.value]);
  const given = [...view, ["cluster", explained]].filter(([, value]) => value);
  history.replaceState(null, "", `#${new URLSearchParams(given)}`);
}

function restoreView() {
  const view = new URLSearchParams(location.hash.slice(1));
  for (const [name, field] of Object.entries(fields)) field.value = view.get(name) ?? "";
  // A choice that does not exist would leave the box blank.
  fields.show.value ||= "";
  filter();
  explain(view.get("cluster") ?? "");
}

function onFilterChanged() {
  limit = rowsAtOnce;
  filter();
  saveView();
}

/** Offers the most common labels. One that each cluster has its own value of would drown them. */
function suggestLabels() {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const row of rows) {
    for (const [key, value] of row.labels) counts.set(`${key}=${value}`, (counts.get(`${key}=${value}`) ?? 0) + 1);
  }
  const common = [...counts].sort((a, b) => b[1] - a[1]).slice(0, MAX_SUGGESTIONS);
  byId("known-labels").append(...common.map(([label]) => label).sort().map((label) => new Option(label)));
}

/** A page that was saved, or left open, must not pass for the present. */
function showAge() {
  const minutes = Math.max(0, Math.floor((Date.now() - Date.parse(byId("read-at").dateTime)) / 60_000));
  const words = new Intl.RelativeTimeFormat("en");
  let age = words.format(-minutes, "minute");
  if (minutes >= 120) age = words.format(-Math.floor(minutes / 60), "hour");
  if (minutes >= 2880) age = words.format(-Math.floor(minutes / 1440), "day");
  byId("age").textContent = minutes ? `(${age})` : "(just now)";
  byId("age").className = minutes >= OLD_MINUTES ? "warn" : "";
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  if (target.dataset.explain) {
    explain(target.dataset.explain);
    saveView();
  } else if (target.dataset.focus) {
    byId(target.dataset.focus).focus();
  } else if (target.matches(".labels span")) {
    const terms = new Set([...splitTerms(fields.labels.value), target.textContent]);
    fields.labels.value = [...terms].join(", ");
    onFilterChanged();
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !dialog.open && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    fields.search.focus();
  }
});
byId("more").addEventListener("click", () => {
  const firstNew = limit;
  limit += rowsAtOnce;
  filter()[firstNew]?.body.querySelector("button")?.focus();
});
byId("close").addEventListener("click", () => dialog.close());
dialog.addEventListener("close", () => {
  if (!dialog.open) explained = "";
  saveView();
});
for (const field of Object.values(fields)) field.addEventListener("input", onFilterChanged);
addEventListener("hashchange", restoreView);

restoreView();
suggestLabels();
showAge();
setInterval(showAge, 30_000);
