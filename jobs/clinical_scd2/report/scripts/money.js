// Amounts are summed as BigInts of 38 decimals, the most that a column has. A float only ever places a mark.

const DECIMALS = 38;

/** Return the amount that a text such as "-1,200.50" spells. Any other text counts as nothing. */
function exact(text) {
  const [, whole, fraction = ""] = /^([+-]?[\d,]+)(?:\.(\d+))?$/.exec(text ?? "") ?? [null, "0"];
  return BigInt(whole.replaceAll(",", "") + fraction.slice(0, DECIMALS).padEnd(DECIMALS, "0"));
}

const sum = (amounts) => amounts.reduce((total, amount) => total + amount, 0n);
const size = (amount) => (amount < 0n ? -amount : amount);
const ascending = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const roughly = (amount) => Number(amount) / 10 ** DECIMALS;

/** Spell an amount as the page's other figures are: never rounded, and with at least the measure's decimals. */
function spelled(amount, measure, plus = "") {
  const digits = String(size(amount)).padStart(DECIMALS + 1, "0");
  const whole = digits.slice(0, -DECIMALS).replace(/\B(?=(\d{3})+$)/g, ",");
  const fraction = digits.slice(-DECIMALS).replace(/0+$/, "").padEnd(measure.decimals, "0");
  return (amount < 0n ? "-" : amount ? plus : "") + whole + (fraction && `.${fraction}`);
}

const signed = (amount, measure) => spelled(amount, measure, "+");
const totalOn = (day, measure) => exact(measure.totals[data.days.findLastIndex((each) => each <= day)]);
