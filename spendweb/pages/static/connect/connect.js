// Shows the first upload arriving, without a reload. A reload would lose an access token, which is shown only once.

const EAGER_MS = 2000;
const IDLE_MS = 10000; // Once there are figures, each refresh runs a report.
const area = document.querySelector("#arrival");
let shown = null;

async function refresh() {
  try {
    const reply = document.hidden ? null : await fetch(area.dataset.url, { redirect: "error" });
    const html = reply?.ok ? await reply.text() : shown;
    if (html !== shown) area.innerHTML = shown = html;
  } catch {
    // The server is restarting, or the session has ended. The last state stays up.
  }
  setTimeout(refresh, area.querySelector(".stats") ? IDLE_MS : EAGER_MS);
}

setTimeout(refresh, EAGER_MS);
