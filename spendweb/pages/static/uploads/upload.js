// Sends each file as a raw body, follows its receipt, and ends in the figures.

import { droppedFiles } from "./files.js";

const POLL_MS = 700;
const RETRY_MS = 2000;
const TRIES = 3;
const form = document.querySelector("#upload");
const picker = form.querySelector("input[type=file]");
const drop = form.querySelector(".drop");
const chosenText = drop.querySelector("strong");
const invitation = chosenText.textContent;
const button = form.querySelector("button[type=submit]");
const receipts = document.querySelector("#receipts");
const tally = document.querySelector("#tally");
const outcome = document.querySelector("#outcome");

// The file is not at fault: the connection broke, or the server is busy or away.
class Interrupted extends Error {}

let chosen = [];
let busy = false;

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const count = (number) => `${number.toLocaleString("en")} file${number === 1 ? "" : "s"}`;
const pause = (ms = POLL_MS) => new Promise((resolve) => setTimeout(resolve, ms));

function choose(files) {
  chosen = files;
  chosenText.textContent = files.length > 1 ? `${count(files.length)} chosen` : (files[0]?.name ?? invitation);
  button.textContent = files.length ? `Upload ${count(files.length)}` : "Upload";
  button.disabled = busy || !files.length;
}

picker.addEventListener("change", () => {
  choose([...chosen, ...picker.files]);
  picker.value = "";
});

// On the whole page, as a browser leaves it to open a file that is dropped beside the box.
document.addEventListener("dragover", (event) => {
  event.preventDefault();
  drop.classList.add("over");
});
document.addEventListener("dragleave", () => drop.classList.remove("over"));
document.addEventListener("drop", async (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  const files = await droppedFiles(event.dataTransfer).catch(() => []);
  choose([...chosen, ...files]);
  if (!chosen.length) chosenText.textContent = "No transcript could be read there";
});

window.addEventListener("beforeunload", (event) => busy && event.preventDefault());
form.addEventListener("reset", () => choose([]));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const rows = chosen.map(addRow);
  const billing = form.elements.billing.value;
  busy = true;
  choose([]);
  outcome.hidden = true;
  receipts.hidden = false;

  let followed = Promise.resolve();
  let accepted = 0;
  for (const [index, { file, status }] of rows.entries()) {
    tally.textContent = `Sending ${index + 1} of ${count(rows.length)}`;
    try {
      const { receipt } = await sendWithRetries(file, billing, status);
      accepted += 1;
      status.replaceChildren(element("span", { className: "badge", textContent: "Waiting" }));
      followed = followed.then(() => follow(receipt, status));
    } catch (error) {
      const badge = error instanceof Interrupted ? ["badge warn", "Interrupted"] : ["badge bad", "Refused"];
      status.replaceChildren(element("span", { className: badge[0], textContent: badge[1] }), " ", error.message);
    }
  }
  tally.textContent = `${accepted} of ${count(rows.length)} accepted`;
  busy = false;
  choose(chosen);

  await followed;
  if (!accepted) return;
  await follow(outcome.dataset.url, outcome);
  outcome.hidden = false;
  outcome.scrollIntoView({ block: "nearest" });
});

function addRow(file) {
  const status = element("div", { className: "receipt" });
  status.append(element("span", { className: "muted", textContent: "Queued" }));
  const row = element("li");
  row.append(element("span", { textContent: file.name }), status);
  receipts.querySelector("ul").append(row);
  return { file, status };
}

async function sendWithRetries(file, billing, status) {
  for (let tried = 1; ; tried += 1) {
    try {
      return await send(file, billing, status);
    } catch (error) {
      if (!(error instanceof Interrupted) || tried === TRIES) throw error;
      await pause(RETRY_MS);
    }
  }
}

function send(file, billing, status) {
  const bar = element("progress", { max: 1, value: 0, ariaLabel: `Sending ${file.name}` });
  status.replaceChildren(bar);
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest(); // fetch cannot report an upload's progress.
    request.open("PUT", `${form.action}?${new URLSearchParams({ billing, name: file.name })}`);
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.setRequestHeader("X-CSRFToken", form.elements.csrfmiddlewaretoken.value);
    request.responseType = "json";
    request.upload.onprogress = (progress) => (bar.value = progress.loaded / (progress.total || 1));
    request.onerror = () => reject(new Interrupted("The file changed or the connection broke. Choose it again."));
    request.onload = () => (request.status === 202 ? resolve(request.response) : reject(problem(request)));
    request.send(file);
  });
}

function problem({ status, response }) {
  if ([408, 429].includes(status) || status >= 500) {
    return new Interrupted("The server is busy or not available. Choose the file again.");
  }
  if (response?.detail) return new Error(response.detail);
  if (status === 413) return new Error("A proxy in front of the server does not take a file this large.");
  return new Error("You are signed out. Reload the page.");
}

// Shows a fragment, and fetches it again for as long as it says that a worker is not done.
async function follow(url, place) {
  for (; ; await pause()) {
    const reply = await fetch(url).catch(() => null);
    if (!reply || reply.status >= 500) continue;
    if (!reply.ok || reply.redirected) return place.replaceChildren("Reload the page to see what became of it.");
    place.innerHTML = await reply.text();
    if (!place.querySelector("[data-waiting]")) return;
  }
}
