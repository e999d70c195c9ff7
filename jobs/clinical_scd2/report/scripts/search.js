// A search matches within one value: the phrase anywhere in it, or each of its words at the start of a word.

const EXCERPT = 50;
const LOGGED = {
  requester: "Requested by",
  approver: "Approved by",
  reason: "Reason",
  reference: "Reference",
  notes: "Notes",
  file: "File",
  withdrawn: "Withdrawal",
};

/** Return a text without case, accents, curly quotes or thousands separators. */
const folded = (text) =>
  text
    .normalize("NFD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .replaceAll("ς", "σ")
    .replace(/[‘’ʼ]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/(\d),(?=\d)/g, "$1");

/** Return a key as it is compared. The parts of a compound one may be joined by commas, as in the command. */
const keyForm = (text) => folded(text.trim().replace(/\s*[,/]\s*/g, "/"));

/** Return each value that a study has or had, and all that was said about it. The newest come first. */
function fieldsOf(study) {
  const past = study.timeline.flatMap(({ day, cells = [], others = [], log = [] }) => [
    ...others.map((text, at) => ({ name: data.columns[data.compared + at].label, text, day })),
    ...log.flatMap((entry) => {
      const named = [[entry.column, entry.value], ...Object.entries(LOGGED).map(([part, name]) => [name, entry[part]])];
      return named.map(([name, text]) => ({ name, text, day, tag: entry.status }));
    }),
    ...cells.flatMap(([place, ...texts]) => texts.map((text) => ({ name: data.columns[place].label, text, day }))),
  ]);
  const present = stateOn(study, lastDay).values.map((text, place) => ({ name: data.columns[place].label, text }));
  const remarks = study.remarks.filter(([tag]) => tag === "question").map(([, text]) => ({ name: "Question", text }));
  const fields = [{ name: data.keyLabel, text: study.key }, ...present, ...past.reverse(), ...remarks];
  return fields.filter(({ text }) => text).map((field) => ({ ...field, folded: folded(field.text) }));
}

/** Return the function that gives a study's first match, as its field and stretches of its folded text, or null. */
function searchFor(query) {
  const phrase = folded(query).trim().replace(/\s+/g, " ");
  const words = phrase.split(" ");
  const starts = words.map(
    (word) => new RegExp(`(?<![\\p{L}\\p{N}])${word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}`, "u"),
  );

  function stretchesIn(text) {
    if (text.includes(phrase)) return [[text.indexOf(phrase), phrase.length]];
    return (
      words.length > 1 &&
      starts.every((start) => start.test(text)) &&
      starts.map((start, at) => [text.search(start), words[at].length])
    );
  }

  const key = keyForm(query);
  return (study) => {
    if ((study.keyForm ??= keyForm(study.key)) === key) {
      return { name: data.keyLabel, text: study.key, stretches: [[0, Infinity]], isExact: true };
    }
    const field = (study.fields ??= fieldsOf(study)).find((each) => stretchesIn(each.folded));
    return field ? { ...field, stretches: stretchesIn(field.folded) } : null;
  };
}

/** Return what matched, marked in the text around it. */
function matchNote({ name, text, day, tag, stretches }) {
  const runs = [];
  let place = 0;
  for (const letter of text.match(/\d,(?=\d)|\P{M}\p{M}*|\p{M}+/gu)) {
    const isMarked = stretches.some(([start, length]) => start <= place && place < start + length);
    if (runs.at(-1)?.isMarked === isMarked) runs.at(-1).text += letter;
    else runs.push({ isMarked, text: letter });
    place += /^\d,$/.test(letter) ? 1 : folded(letter).length;
  }
  const shown = runs.map(({ isMarked, text }, at) => {
    if (isMarked) return element("mark", text);
    if (text.length <= 2 * EXCERPT) return text;
    return `${at ? text.slice(0, EXCERPT) : ""}…${at < runs.length - 1 ? text.slice(-EXCERPT) : ""}`;
  });
  return [`${name}: `, shown, day && ` · ${dayOf(day)}`, tagOf(tag)];
}
