// What a study was on any day, and what it carries on from the first of the two days.

/** Return a study's values on a day, and when they last changed. Before it entered, nothing has. */
function stateOn(study, day) {
  const state = { values: [], left: true, changed: null };
  for (const entry of study.timeline) {
    if (entry.day > day) break;
    entry.others?.forEach((value, at) => (state.values[data.compared + at] = value));
    for (const [place, value] of entry.cells ?? []) state.values[place] = value;
    if (entry.cells || entry.left) Object.assign(state, { left: Boolean(entry.left), changed: entry.day });
  }
  return state;
}

const amountIn = (state, { place }) => (state.left ? 0n : exact(state.values[place]));
const hasHeir = (study, day) => Boolean(study.heir) && study.heir.day <= day;
const isAwaited = (study) => !study.timeline.some((entry) => entry.version);

/** Return a study's state on the first day, with the studies that were re-keyed to it since. Their amounts add up. */
function carriedState(study) {
  const joined = (study.earlier ?? []).filter(({ key, day }) => isBetween(day) && studiesByKey.has(key));
  const own = stateOn(study, view.from);
  const parts = [own, ...joined.map(({ key }) => carriedState(studiesByKey.get(key)))].filter((part) => !part.left);
  if (parts.length < 2) return parts[0] ?? own;
  for (const measure of data.measures.filter((each) => each.legs)) {
    parts[0].values[measure.place] = spelled(sum(parts.map((part) => amountIn(part, measure))), measure);
  }
  return parts[0];
}

const ISO_DAY = /^\d{4}-\d\d-\d\d$/;
const isPlainNumber = (text) => text === null || /^[+-]?[\d,]+(\.\d+)?$/.test(text);

/** Return by how much a cell moved, as an `amount` that sorts and its `text`. For a date it is in `days`. */
function movedBy(place, old, value) {
  const column = data.columns[place];
  if (column.number && isPlainNumber(old) && isPlainNumber(value)) {
    const amount = exact(value) - exact(old);
    return { amount, text: signed(amount, column) };
  }
  const [before, after] = [old, value].map((text) => text?.replace(/ [\d:.]+$/, ""));
  const days = ISO_DAY.test(before) && ISO_DAY.test(after) ? dayNumber(after) - dayNumber(before) : NaN;
  if (Number.isNaN(days)) return { amount: 0n };
  const text = `${days > 0 ? "+" : ""}${count(days)} ${Math.abs(days) === 1 ? "day" : "days"}`;
  return { amount: exact(String(days)), text, days: before === old && !column.stamp ? days : 0 }; // else it is no milestone
}
