"use strict";
// The list of studies: search, scope and order. Rows are drawn a page at a time, so a long list stays quick.

const PAGE = 100;
const SCOPES = { all: () => true, inForce: (s) => !s.left, left: (s) => s.left, ahead: (s) => s.ahead };
const collator = new Intl.Collator("en", { numeric: true });

const listColumns = [
  { label: data.keyLabel, text: (study) => study.key, show: (text) => element("button.key", text) },
  ...data.listed.map((place) => ({ ...data.columns[place], text: (study) => study.values[place] })),
  data.hasAmounts
    ? { label: "Net change", number: true, text: (study) => study.net }
    : { label: "Versions", number: true, text: (study) => String(study.versions) },
  { label: "Changed", text: (study) => study.changed, show: (text) => element("span.day", dayOf(text)) },
];
const view = { order: listColumns.at(-1), descending: true, rows: PAGE, sorted: [], chosen: null };

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function searchText(study) {
  const past = study.timeline.flatMap((day) => [
    ...(day.cells ?? []).map((cell) => cell[1]),
    ...(day.log ?? []).flatMap((entry) => [entry.reason, entry.requester, entry.notes, entry.file]),
  ]);
  return (study.searchText ??= folded([study.key, ...study.values, ...past].join("\n")));
}

function sortStudies() {
  const { text, number } = view.order;
  const compare = number ? (a, b) => numberOf(a) - numberOf(b) : collator.compare;
  const sign = view.descending ? -1 : 1;
  view.sorted = [...data.studies].sort((first, second) => {
    const [a, b] = [text(first), text(second)];
    return a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b);
  });
  for (const column of listColumns) {
    column.heading.ariaSort = column !== view.order ? "none" : view.descending ? "descending" : "ascending";
  }
}

function drawList() {
  const query = folded(byId("search").value).trim();
  const words = query.split(/\s+/).filter(Boolean);
  const found = view.sorted
    .filter(SCOPES[byId("scope").value])
    .filter((study) => words.every((word) => searchText(study).includes(word)));
  const named = query && found.find((study) => folded(study.key) === query);
  if (found.length && (named || !found.includes(view.chosen))) choose(named || found[0]);
  byId("study").classList.toggle("idle", !found.length);
  byId("studies").tBodies[0].replaceChildren(...found.slice(0, view.rows).map(studyRow));
  const [matches, all] = [found.length, data.studies.length].map((count) => count.toLocaleString("en"));
  byId("found").textContent = `${matches} of ${all} studies`;
  byId("more").hidden = found.length <= view.rows;
}

function studyRow(study) {
  const cells = listColumns.map(({ text, number, show = valueOf }) =>
    element(number ? "td.number" : "td", element("div.clamp", show(text(study)))),
  );
  const row = element(study.left ? "tr.left" : "tr", cells);
  row.classList.toggle("chosen", study === view.chosen);
  row.onclick = () => {
    choose(study);
    row.classList.add("chosen");
    byId("study").scrollIntoView({ block: "nearest" });
  };
  return row;
}

function choose(study) {
  view.chosen = study;
  byId("studies").querySelector(".chosen")?.classList.remove("chosen");
  showTimeline(study);
}

function restartList() {
  view.rows = PAGE;
  drawList();
  byId("studies").parentNode.scrollTop = 0;
}

for (const column of listColumns) {
  column.heading = element(column.number ? "th.number" : "th", element("button", column.label));
  column.heading.onclick = () => {
    view.descending = column === view.order ? !view.descending : Boolean(column.number);
    view.order = column;
    sortStudies();
    restartList();
  };
}
byId("studies").tHead.append(element("tr", listColumns.map((column) => column.heading)));
byId("search").oninput = byId("scope").onchange = restartList;
byId("more").onclick = () => {
  view.rows += PAGE;
  drawList();
};
byId("ahead")?.addEventListener("click", ({ target }) => {
  if (!target.matches(".key")) return;
  byId("search").value = target.textContent;
  byId("scope").value = "all";
  restartList();
  byId("study").scrollIntoView({ block: "nearest" });
});
sortStudies();
drawList();
