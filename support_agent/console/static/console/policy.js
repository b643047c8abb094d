// The policy's advanced editor. An edit is kept through Pause, a reload or a look at another page.
import { loadDraft, saveDraft } from "./drafts.js";

const editor = document.querySelector("textarea[data-stored]");

if (editor) {
  const notice = document.getElementById("edited");
  const version = new URLSearchParams(location.search).get("version");
  // An edit keeps the number of the version that it began from, so that the server can tell
  // whether someone else has activated another since.
  const { base } = editor.form.elements;
  const draft = () => ({ text: editor.value, version, base: base.value });
  const isEdited = () => editor.value !== editor.dataset.stored;

  const showState = () => {
    notice.hidden = !isEdited();
    const { checked } = editor.form.elements;
    if (checked) document.getElementById("outdated").hidden = checked.value === editor.value;
  };
  const keep = () => {
    saveDraft("policy", isEdited() ? draft() : null);
    showState();
  };

  // Someone who asks for a version must see that version, unless it is the one they were editing.
  const saved = loadDraft("policy");
  if (saved && (!version || version === saved.version)) {
    editor.value = saved.text;
    if (isEdited()) base.value = saved.base ?? base.value;
    else saveDraft("policy", null);
  }
  showState();

  editor.addEventListener("input", keep);
  // An earlier version that is checked as it stands is an edit of the active one.
  editor.form.addEventListener("submit", () => saveDraft("policy", draft()));
  notice.querySelector("button").addEventListener("click", () => {
    editor.value = editor.dataset.stored;
    base.value = base.dataset.active;
    keep();
  });
}

// Enter in a picker's search box must not save a rule that is half written.
document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches(".picker [type=search]")) event.preventDefault();
});
