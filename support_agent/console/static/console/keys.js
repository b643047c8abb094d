// Shortcuts only move the focus, so that a stray key never approves a refund.
document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (target.matches("input, textarea, select")) {
    if (key === "Escape") target.blur();
    if (key === "Enter" && target.matches("[data-no-implicit-submit] input")) event.preventDefault();
    return;
  }
  if (key === "j" || key === "k") {
    const rows = [...document.querySelectorAll(".row")];
    const current = rows.findIndex((row) => row.hasAttribute("aria-current"));
    rows[current + (key === "j" ? 1 : -1)]?.click();
    return;
  }
  const shortcut = document.querySelector(`[data-key="${CSS.escape(key.toLowerCase())}"]`);
  if (shortcut) {
    event.preventDefault();
    shortcut.focus();
  }
});
