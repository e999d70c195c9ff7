// The studies as they stood on the second day, with their change since the first.

const collator = new Intl.Collator("en", { numeric: true });
const studyTable = byId("studies").querySelector("table");
const SCOPES = new Map([
  ["all", () => true],
  ["changed", (row) => row.changed > view.from],
  ["in-force", (row) => !row.left],
  ["left", (row) => row.left && !isAwaited(row.study)],
  ["unsettled", (row) => row.study.remarks.length],
]);

/** Return a study's tags. What is unsettled is only known for the report's own day. */
const tagsOf = ({ study, left }) => [
  ...new Set([
    left && (isAwaited(study) ? "awaited" : hasHeir(study, view.to) ? "re-keyed" : "left"),
    ...(view.to === lastDay ? study.remarks.map(([tag]) => tag) : []),
  ]),
];

/** Return a study's row on a day. One that the master lacks so far is listed from its first addition on. */
function rowOn(study, day) {
  const awaitedFrom = isAwaited(study) && study.timeline[0]?.day <= day ? study.timeline[0].day : null;
  const state = stateOn(study, day);
  return { study, ...state, changed: state.changed ?? awaitedFrom };
}

/** Return the list's columns. Each has a `name` for the address, and gives a row's `order` and what to `show`. */
function listColumns() {
  const measure = view.money;
  const change = (row) =>
    (row.change ??= hasHeir(row.study, view.to) ? 0n : amountIn(row, measure) - amountIn(carriedState(row.study), measure));
  const described = data.listed.map((place) => ({
    name: `column${place + 1}`,
    label: data.columns[place].label,
    kind: data.columns[place].number ? ".number" : "",
    order: ({ values }) => (data.columns[place].number ? exact(values[place]) : (values[place] ?? "")),
    show: ({ values }) => element("span.clamp", valueOf(values[place])),
  }));
  const money = measure && [
    {
      name: "amount",
      label: measure.label,
      kind: ".number.money",
      order: (row) => amountIn(row, measure),
      show: (row) => (row.left ? "–" : valueOf(row.values[measure.place])),
    },
    {
      name: "change",
      label: `Since ${dayOf(view.from)}`,
      kind: ".number.change",
      order: change,
      show: (row) => change(row) && signed(change(row), measure),
    },
  ];
  return [
    {
      name: "key",
      label: data.keyLabel,
      kind: ".lead",
      order: (row) => row.study.key,
      show: (row) => [studyLink(row.study.key), tagsOf(row).map(tagOf), row.values[data.title] && element("small.clamp", row.values[data.title])],
    },
    ...(money ?? []),
    ...described,
    {
      name: "changed",
      label: "Last change",
      kind: ".day",
      order: (row) => row.changed,
      show: (row) => dayOf(row.changed),
    },
  ];
}

let columns = [];
const showStudies = paged(studyTable, { first: 12, noun: "studies", rowOf: studyRow });

function studyRow(row) {
  const cells = columns.map(({ kind, show }) => element(`td${kind}`, show(row)));
  if (row.match) cells[0].append(element("small.match", matchNote(row.match)));
  return element(row.left ? "tr.left" : "tr", cells);
}

function drawHeadings(sorted, isDescending) {
  const focused = [...studyTable.tHead.querySelectorAll("a")].indexOf(document.activeElement);
  const headings = columns.map((column) => {
    const goesDown = column === sorted ? !isDescending : /number|day/.test(column.kind);
    const heading = element(`th${column.kind}`, link("a", { sort: (goesDown ? "-" : "") + column.name }, column.label));
    if (column === sorted) heading.ariaSort = isDescending ? "descending" : "ascending";
    return heading;
  });
  fill(studyTable.tHead, element("tr", headings));
  headings[focused]?.firstChild.focus();
}

watch(["from", "to", "measure", "search", "scope", "sort"], () => {
  const scope = SCOPES.has(view.scope) ? view.scope : "all";
  const matchIn = view.search.trim() ? searchFor(view.search) : () => undefined;
  const found = data.studies.map((study) => ({ ...rowOn(study, view.to), match: matchIn(study) })).filter((row) => row.match !== null);
  const rows = found.filter((row) => row.changed && SCOPES.get(scope)(row));
  const later = found.filter((row) => row.match && !row.changed).length;
  const toLastDay = link("a", { to: lastDay }, `Go to ${dayOf(lastDay)}`);
  fill(byId("later"), `${plural(later, "study that matches", "studies that match")} came after ${dayOf(view.to)}. `, toLastDay).hidden = !later;

  columns = listColumns();
  const asked = columns.find(({ name }) => [name, `-${name}`].includes(view.sort));
  const [sorted, isDescending] = asked ? [asked, view.sort.startsWith("-")] : [columns.at(-1), true];
  for (const row of rows) row.order = sorted.order(row);
  const compare = typeof rows[0]?.order === "bigint" ? ascending : collator.compare;
  rows.sort((a, b) => !a.match?.isExact - !b.match?.isExact || (isDescending ? -1 : 1) * compare(a.order, b.order));

  if (byId("search").value !== view.search) byId("search").value = view.search;
  byId("scope").value = scope;
  const filters = [
    scope !== "all" && byId("scope").selectedOptions[0].text,
    view.search && `Matching “${view.search}”`,
  ];
  fill(byId("filtered"), filters.filter(Boolean).join(". "));
  fill(byId("studies").querySelector("h2"), `Studies on ${dayOf(view.to)}`);
  studyTable.classList.toggle("searched", Boolean(view.search.trim()));
  drawHeadings(sorted, isDescending);
  showStudies(rows);
  fill(byId("studies").querySelector(".legend"), meanings(rows.flatMap((row) => [...tagsOf(row), row.match?.tag])));
});

byId("search").oninput = ({ target }) => go({ search: target.value || null }, target);
byId("filters").onsubmit = () => studyTable.querySelector(".key")?.focus();
byId("scope").onchange = ({ target }) => go({ scope: target.value });
