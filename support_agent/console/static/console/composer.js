// The message box. Its text is kept until the server has said that it has the message.
import { refresh } from "./live.js";

const form = document.querySelector("[data-composer]");

if (form) {
  const { text, nonce, mode } = form.elements;
  const error = form.querySelector("[data-error]");
  const slot = `draft:${form.dataset.composer}`;
  let sending = "";

  // The nonce is kept too: if only the answer was lost, sending again is then known as a repeat.
  const keep = () => {
    const draft = { text: text.value, nonce: nonce.value, mode: mode?.value };
    if (text.value) sessionStorage.setItem(slot, JSON.stringify(draft));
    else sessionStorage.removeItem(slot);
  };
  const kept = JSON.parse(sessionStorage.getItem(slot));
  if (kept) {
    text.value = kept.text;
    nonce.value = kept.nonce;
    if (mode) mode.value = kept.mode;
  }
  form.addEventListener("input", keep);

  text.addEventListener("keydown", (event) => {
    // Safari ends a composition before its Enter arrives, and marks that key with 229.
    const composing = event.isComposing || event.keyCode === 229;
    if (event.key !== "Enter" || event.shiftKey || composing) return;
    event.preventDefault();
    form.requestSubmit();
  });

  form.addEventListener("htmx:beforeRequest", () => (sending = text.value));
  form.addEventListener("htmx:afterRequest", ({ detail: { xhr } }) => {
    const signedOut = xhr.getResponseHeader("HX-Redirect")?.includes("sign-in");
    const stored = xhr.status >= 200 && xhr.status < 300 && !signedOut;
    error.hidden = stored;
    if (!stored) {
      const explained = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
      error.textContent = explained ? xhr.responseText : "That was not sent. Your text is kept: try again.";
      return;
    }
    // Whatever was typed while the message was on its way stays.
    if (text.value.startsWith(sending)) text.value = text.value.slice(sending.length);
    nonce.value = xhr.getResponseHeader("Next-Nonce") ?? nonce.value;
    keep();
    refresh({ toEnd: true });
  });
}
