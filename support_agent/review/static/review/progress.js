// Follows a verification, and shows its result once it has ended.
const box = document.getElementById("progress");

async function follow() {
  const answer = await fetch(box.dataset.url).catch(() => null);
  if (answer && (answer.status === 204 || answer.redirected)) return location.reload();
  if (answer?.ok) box.innerHTML = await answer.text();
  setTimeout(follow, 2000);
}

if (box) setTimeout(follow, 1000);
