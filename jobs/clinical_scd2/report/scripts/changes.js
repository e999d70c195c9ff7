// What differs between the two days in any column, with pictures of the dates that moved and of moves between groups.

const PICTURED = 8;
const plural = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
const larger = (a, b) => ascending(size(b.amount), size(a.amount));

/** Return a row for each cell that differs, and for each study that entered, left or was re-keyed. */
function differences() {
  return data.studies.flatMap((study) => {
    if (hasHeir(study, view.to)) return [];
    const [before, after] = [carriedState(study), stateOn(study, view.to)];
    const whole = (kind, amount, old) => ({ study, kind, amount, old, text: amount && signed(amount, view.money) });
    const rekeys = (study.earlier ?? []).filter(({ day }) => isBetween(day)).map(({ key }) => whole("Re-keyed", 0n, key));
    if (before.left && after.left) return [];
    if (before.left || after.left) {
      const amount = view.money ? amountIn(after, view.money) - amountIn(before, view.money) : 0n;
      return [whole(before.left ? "Entered" : "Left", amount)];
    }
    const cells = data.columns.flatMap((_, place) => {
      const [old, value] = [before.values[place], after.values[place]];
      return old === value ? [] : [{ study, kind: `column${place + 1}`, place, old, value, after, ...movedBy(place, old, value) }];
    });
    return [...rekeys, ...cells];
  });
}

const kindName = (row) => data.columns[row.place]?.label ?? row.kind;
const beforeAndAfter = (old, value) => [element("span.before", valueOf(old)), " → ", valueOf(value)];

function differenceRow(row) {
  const values = "place" in row ? beforeAndAfter(row.old, row.value) : row.old && [studyLink(row.old), " → ", row.study.key];
  return element(
    "tr",
    element("td.lead", studyLink(row.study.key)),
    element("td.number.money", row.text),
    element("td", kindName(row)),
    element("td.prose", element("span.clamp", values)),
  );
}

/** Return a picture with a bar for each of the `bars`, whose `value` may be below zero. */
function picture(kind, title, summary, bars) {
  const shown = bars.slice(0, PICTURED);
  const [low, high] = [Math.min, Math.max].map((extreme) => extreme(0, ...shown.map((bar) => bar.value)));
  const along = (value) => (value - low) / (high - low || 1);
  const rows = shown.map(({ name, value, text }) => {
    const bar = band(value < 0 ? "i.down" : "i.up", along(Math.min(value, 0)), along(Math.max(value, 0)));
    return element("div.pictured", element("span", name), element("span.track", bar), element("span.number", text));
  });
  const rest = bars.length > PICTURED && element("p.note", `The largest ${PICTURED} of ${count(bars.length)}.`);
  return element(`figure.${kind}`, element("h3", title), element("p.note", summary), rows, rest);
}

function slipsPicture(rows) {
  const moved = rows.filter((row) => row.days).sort((a, b) => Math.abs(b.days) - Math.abs(a.days));
  if (!moved.length) return null;
  const later = moved.filter((row) => row.days > 0);
  const mean = Math.round(later.reduce((total, row) => total + row.days, 0) / later.length);
  const summary = [
    later.length && `${count(later.length)} slipped, by ${plural(mean, "day")} on average.`,
    later.length < moved.length && `${count(moved.length - later.length)} came forward.`,
  ];
  const bars = moved.map(({ study, place, old, value, days, text }) => ({
    name: [studyLink(study.key), small(data.columns[place].label)],
    value: days,
    text: [element("b", text), small(`${dayOf(old)} → ${dayOf(value)}`)],
  }));
  return picture("slips", "Dates that moved", summary.filter(Boolean).join(" "), bars);
}

/** Return the picture of the studies that went from one value of a column to another, with the money they have now. */
function movesPicture(rows) {
  const flows = new Map();
  for (const { old, value, after } of rows) {
    const pair = JSON.stringify([old, value]);
    const flow = flows.get(pair) ?? flows.set(pair, { old, value, studies: 0, amount: 0n }).get(pair);
    flow.studies += 1;
    flow.amount += view.money ? amountIn(after, view.money) : 0n;
  }
  const bars = [...flows.values()]
    .sort((a, b) => b.studies - a.studies || larger(a, b))
    .map(({ old, value, studies, amount }) => ({
      name: element("span.clamp", beforeAndAfter(old, value)),
      value: studies,
      text: [element("b", plural(studies, "study", "studies")), small(view.money && spelled(amount, view.money))],
    }));
  const money = view.money ? `, with their amounts on ${dayOf(view.to)}` : "";
  return picture("moves", kindName(rows[0]), `${plural(rows.length, "study", "studies")} moved${money}.`, bars);
}

const showDifferences = paged(byId("changes").querySelector("table"), { first: 8, noun: "differences", rowOf: differenceRow });

watch(["from", "to", "money", "changed"], () => {
  const kinds = new Map();
  // Dates come first, since a slip is what a total does not show.
  const all = differences().sort((a, b) => !a.days - !b.days || ascending(a.place ?? Infinity, b.place ?? Infinity) || larger(a, b));
  for (const row of all) (kinds.get(row.kind) ?? kinds.set(row.kind, []).get(row.kind)).push(row);
  const chosen = kinds.get(view.changed);

  const tab = (kind, name, rows) =>
    Object.assign(link("a", { changed: kind }, [name, " ", element("b", count(rows.length))]), {
      ariaCurrent: rows === (chosen ?? all),
    });
  const tabs = byId("changed-columns");
  const hadFocus = tabs.contains(document.activeElement);
  fill(tabs, all.length && tab("all", "All", all), [...kinds].map(([kind, rows]) => tab(kind, kindName(rows[0]), rows)));
  if (hadFocus) tabs.querySelector("[aria-current=true]")?.focus();

  const isGrouping = ([{ place }]) => data.columns[place]?.groups;
  const repeats = (rows) => rows.every((row) => "place" in row && !row.text) && new Set(rows.map((row) => row.value)).size <= PICTURED * 4;
  const grouped = chosen ? [chosen].filter((rows) => isGrouping(rows) || repeats(rows)) : [...kinds.values()].filter(isGrouping);
  fill(byId("pictures"), slipsPicture(chosen ?? all), grouped.map(movesPicture));
  fill(byId("changes").querySelector("h2"), `What changed from ${dayOf(view.from)} to ${dayOf(view.to)}`);
  showDifferences(chosen ?? all);
});
