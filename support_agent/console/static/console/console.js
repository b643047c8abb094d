import "./composer.js";
import "./keys.js";
import "./replying.js";
import "./policy.js";
import { refresh } from "./live.js";

// A second click must not send a form again. The server would ignore it, but then show an error.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || "composer" in form.dataset) return;
  if (form.dataset.sent) event.preventDefault();
  form.dataset.sent = "yes";
  setTimeout(() => delete form.dataset.sent, 5000);
});

document.addEventListener("change", ({ target }) => {
  // Check a file's size here: the server cuts off a large upload, and the browser does not say why.
  const limit = Number(target.dataset.maxBytes);
  if (!limit) return;
  const size = [...target.files].reduce((sum, file) => sum + file.size, 0);
  target.setCustomValidity(size > limit ? "This file is too large. Please split it." : "");
});

// An import uses the options of its preview, so disable Import until the file is checked again.
document.addEventListener("input", ({ target }) => {
  if (target.closest("#options")) document.querySelector("[name=act][value=import]")?.setAttribute("disabled", "");
});

// Poll faster than usual while an upload is being checked or imported.
setInterval(() => !document.hidden && document.querySelector("[data-hurry]") && refresh(), 700);

// Editing a form makes its quote or preview stale, so disable Confirm until the new one arrives.
document.addEventListener("input", ({ target }) => {
  if (!target.closest("[data-quoted]")) return;
  for (const button of document.querySelectorAll("#quote button")) button.disabled = true;
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  const label = button.querySelector("span");
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
    label.textContent = "Copied";
  } catch {
    // The clipboard API needs HTTPS. Select the text instead, for copying by hand.
    getSelection().selectAllChildren(button.closest(".item").querySelector(".bubble"));
    label.textContent = "Selected: copy it now";
  }
  setTimeout(() => (label.textContent = "Copy"), 2000);
});
