// Keeps the page current. The server draws the page again, and only the children of [data-live]
// regions that differ are replaced, so focus, typing, scrolling and open details all survive.
import { prefixOf } from "./drafts.js";

const POLL_MS = 4000;
const NEAR_END_PX = 120;

const refresher = document.getElementById("refresher");
const thread = document.querySelector("[data-follow]");
const lastSignature = new WeakMap();
let draft = null;
let jumpToEnd = false;

export function refresh({ toEnd = false } = {}) {
  jumpToEnd ||= toEnd;
  htmx.trigger(refresher, "refresh");
}

// An element's HTML, without the values that differ in every response.
function signature(element) {
  return element.outerHTML.replace(/name="(csrfmiddlewaretoken|nonce)" value="[^"]*"/g, "");
}

// Carry what was typed or chosen, but not yet sent, over to the fields that replace these.
function keepInput(current, fresh) {
  for (const field of current.querySelectorAll("textarea, select, input:not([type]), input[type=text], input[type=number]")) {
    const initial = field.options ? (field.querySelector("[selected]") ?? field.options[0]).value : field.defaultValue;
    const twin = fresh.querySelector(`[name="${field.name}"]`);
    if (twin && field.value !== initial) twin.value = field.value;
  }
}

function patch(region, fresh) {
  const wanted = [...fresh.children];
  const old = new Map([...region.children].map((child) => [child.id, child]));
  for (const [id, child] of old) if (!wanted.some((other) => other.id === id)) child.remove();
  wanted.forEach((child, position) => {
    const current = old.get(child.id);
    if (current && lastSignature.get(current) === signature(child)) {
      child = current;
    } else {
      lastSignature.set(child, signature(child));
      for (const { id } of current?.querySelectorAll("details[open]") ?? []) {
        child.querySelector(`#${id}`)?.setAttribute("open", "");
      }
      if (current) keepInput(current, child);
      current?.remove();
    }
    if (region.children[position] !== child) region.insertBefore(child, region.children[position] ?? null);
  });
}

// Make a change, and stay scrolled to the end of the thread if the reader was there.
function keepingScroll(change) {
  const atEnd = thread && thread.scrollHeight - thread.scrollTop - thread.clientHeight < NEAR_END_PX;
  change();
  if (thread && (atEnd || jumpToEnd)) thread.scrollTop = thread.scrollHeight;
  jumpToEnd = false;
}

function showDraft() {
  const place = document.querySelector("[data-draft]");
  if (!place || place.dataset.draft !== draft?.key) return;
  place.querySelector("[data-text]").textContent = draft.text;
  place.hidden = false;
}

function markSection() {
  const section = document.querySelector("main").dataset.section;
  document.querySelector(`#to-${section} a`)?.setAttribute("aria-current", "page");
}

// On a phone the navigation scrolls. scrollIntoView would make the first Tab miss the skip link.
function showSection() {
  const list = document.getElementById("sections");
  const link = list.querySelector("[aria-current]");
  if (link) list.scrollLeft = link.offsetLeft - (list.clientWidth - link.offsetWidth) / 2;
}

refresher.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
  document.getElementById("offline").hidden = xhr.status > 0 && xhr.status < 500;
  if (xhr.status !== 200) return;
  const page = new DOMParser().parseFromString(xhr.responseText, "text/html");
  // Someone signed out or in, in another tab. What is typed on this page is not theirs to see.
  const prefix = prefixOf(page);
  if (prefix && prefix !== prefixOf(document)) return location.replace(location.pathname + location.search);
  // Signing in again changes the token, and every button here would be refused with the old one.
  const token = page.querySelector("[name=csrfmiddlewaretoken]")?.value;
  if (token) for (const field of document.getElementsByName("csrfmiddlewaretoken")) field.value = token;
  keepingScroll(() => {
    for (const fresh of page.querySelectorAll("[data-live]")) {
      const region = document.getElementById(fresh.id);
      if (region) patch(region, fresh);
    }
    showDraft();
  });
  markSection();
  document.dispatchEvent(new Event("refreshed"));
  const idle = document.querySelector("[data-reload-for]");
  if (idle && document.querySelector(`#${idle.dataset.reloadFor} .count`)) location.reload();
});

// Browsers allow only six connections to a host, so a tab that is hidden closes its event stream.
const address = document.querySelector("[data-events]")?.dataset.events;
let stream = null;

function connect() {
  if (document.hidden) return stream?.close();
  if (!address || (stream && stream.readyState !== EventSource.CLOSED)) return;
  stream = new EventSource(address);
  stream.addEventListener("changed", () => refresh());
  stream.addEventListener("draft", ({ data }) => {
    draft = JSON.parse(data);
    keepingScroll(showDraft);
  });
}

// The event stream can drop events, so the page also polls.
function catchUp() {
  connect();
  if (!document.hidden) refresh();
}

for (const child of document.querySelectorAll("[data-live] > *")) lastSignature.set(child, signature(child));
markSection();
showSection();
if (thread) thread.scrollTop = thread.scrollHeight;
document.querySelector(".row[aria-current]")?.scrollIntoView({ block: "nearest", inline: "nearest" });
document.addEventListener("DOMContentLoaded", connect);
document.addEventListener("visibilitychange", catchUp);
setInterval(catchUp, POLL_MS);
