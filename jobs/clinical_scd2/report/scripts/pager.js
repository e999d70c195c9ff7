// A long table shows its first rows and says how many there are. On paper it shows more.

const PRINTED_ROWS = 200;
const MORE_ROWS = 100;
const count = (number) => number.toLocaleString("en");

/** Return the function that gives the table its items. `rowOf` makes a row of one, and `lastRows` may add sums. */
function paged(table, { first, noun, rowOf, lastRows = () => [] }) {
  const [status, more] = [element("span"), element("button", "Show more")];
  let [items, all, wanted] = [[], 0, first];
  status.role = "status";
  table.after(element("p.pager", status, more));

  function draw(rows) {
    const shown = items.slice(0, rows);
    fill(table.tBodies[0], shown.map(rowOf), lastRows(shown));
    const part = shown.length < all ? `The first ${count(shown.length)} of ` : "";
    status.textContent = part || all > first || !all ? `${part}${all ? count(all) : "No"} ${noun}` : "";
    more.hidden = shown.length === items.length;
  }

  more.onclick = () => {
    const next = wanted;
    draw((wanted += Math.max(wanted, MORE_ROWS)));
    const row = table.tBodies[0].rows[next];
    (row.querySelector("a") ?? Object.assign(row, { tabIndex: -1 })).focus({ preventScroll: true });
  };
  // Drawing anew would lose the link to which the focus returns from a study.
  addEventListener("beforeprint", () => view.study || draw(Math.max(wanted, PRINTED_ROWS)));
  addEventListener("afterprint", () => view.study || draw(wanted));
  return (newItems, newAll = newItems.length) => {
    [items, all, wanted] = [newItems, newAll, first];
    draw(wanted);
  };
}

for (const table of document.querySelectorAll("table[data-rows]")) {
  const rows = [...table.tBodies[0].rows];
  paged(table, { first: 8, noun: table.dataset.noun, rowOf: (row) => row })(rows, Number(table.dataset.rows));
}
