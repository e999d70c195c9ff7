// The pages work as plain forms. This adds progress, dropping a file, the search for a study and choosing many answers.
"use strict";
document.documentElement.classList.add("with-script");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const on = (event, selector, handle) =>
  document.addEventListener(event, (happened) => {
    const element = happened.target.closest?.(selector);
    if (element) handle(element, happened);
  });

// Progress. It shows only once something has taken a moment.
const busy = document.getElementById("busy");
let ticker;
function showProgress(words = "Loading") {
  const started = Date.now();
  clearInterval(ticker);
  ticker = setInterval(() => {
    const seconds = Math.floor((Date.now() - started) / 1000);
    const text = `${words} …${seconds >= 5 ? ` ${seconds - (seconds % 5)} s` : ""}`;
    if (busy.textContent !== text) busy.textContent = text;
  }, 250);
}
function endProgress() {
  clearInterval(ticker);
  busy.textContent = "";
  for (const form of all("form")) delete form.dataset.sent;
}
addEventListener("pageshow", endProgress);
addEventListener("keydown", (event) => event.key === "Escape" && endProgress());
on("submit", "form", (form, event) => {
  if (form.dataset.sent) return event.preventDefault();
  form.dataset.sent = "yes";
  showProgress(form.dataset.busy);
});
on("click", "a[href]:not(.skip)", (link, event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  showProgress(link.dataset.busy);
  if ("download" in link.dataset) {
    event.preventDefault();
    download(link.href).catch(() => location.assign(link.href)).finally(endProgress);
  }
});
on("click", "[data-back]", () => history.back());

// A plain download never tells the page that it has ended, so the file is fetched first.
async function download(address) {
  const response = await fetch(address);
  const name = response.headers.get("Content-Disposition").split("''")[1];
  const saved = Object.assign(document.createElement("a"), { download: decodeURIComponent(name) });
  saved.href = URL.createObjectURL(await response.blob());
  saved.click();
  setTimeout(() => URL.revokeObjectURL(saved.href), 60000);
}

// A file is previewed as soon as it is dropped or chosen.
on("change", ".drop input", (input) => {
  const isTooLarge = input.files[0]?.size > input.dataset.mostMb * 2 ** 20;
  input.setCustomValidity(isTooLarge ? `A file may have ${input.dataset.mostMb} MB. Send it in parts.` : "");
  if (input.files.length) input.form.requestSubmit();
});
on("dragenter", ".drop", (zone) => zone.classList.add("over"));
for (const event of ["dragleave", "drop"]) on(event, ".drop", (zone) => zone.classList.remove("over"));

// The search for a study.
let searching;
on("input", "[data-search]", (input) => {
  clearTimeout(searching);
  searching = setTimeout(async () => {
    const typed = input.value;
    const response = await fetch(`${input.dataset.search}?q=${encodeURIComponent(typed)}`);
    const found = response.ok ? await response.json() : [];
    if (typed !== input.value) return;
    const exact = found.find(({ key }) => key.toLowerCase() === typed.trim().toLowerCase());
    input.list.replaceChildren(...found.map(({ key, about }) => new Option(`${about} (${typed})`, key)));
    const line = input.closest(".typed-row")?.querySelector(".about");
    if (line) line.textContent = exact ? `${exact.key}: ${exact.about}` : found.length ? "" : "No study fits this.";
  }, 150);
});
on("click", "[data-add-row]", () => {
  const row = document.querySelector(".typed-row").cloneNode(true);
  for (const input of all("input", row)) Object.assign(input, { value: "", required: false });
  row.querySelector(".about").textContent = "";
  document.getElementById("typed").append(row);
  row.querySelector("input").focus();
});

// Answers. A question takes either a choice or an amount.
function countAnswers() {
  const button = document.getElementById("preview-answers");
  if (!button) return;
  const count = all("#answers :checked").length + all(".part").filter((input) => input.value.trim()).length;
  button.textContent = count ? `Preview ${count} answer${count === 1 ? "" : "s"}` : "Preview the answers";
  button.disabled = !count;
}
on("input", "#answers input", (input) => {
  for (const other of all("input", input.closest("tr"))) {
    if (input.type === "radio" && other.type !== "radio") other.value = "";
    if (input.type !== "radio") other.checked = false;
  }
  countAnswers();
});
on("click", "[data-choose]", (button) => {
  for (const part of all(".part")) {
    // A study that left has no such field: whether it really did is said for each on its own.
    for (const radio of all("[type=radio]", part.closest("tr"))) radio.checked = radio.value === button.dataset.choose;
    part.value = "";
  }
  if (!button.dataset.choose) for (const radio of all("#answers [type=radio]")) radio.checked = false;
  countAnswers();
});
addEventListener("pageshow", countAnswers);
