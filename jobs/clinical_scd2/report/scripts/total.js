// The two days, and the total on the second.

const changeOf = (measure) => totalOn(view.to, measure) - totalOn(view.from, measure);

function showDays() {
  for (const name of ["from", "to"]) {
    // Setting a field in which someone is typing would restart its digits.
    if (byId(name).value !== view[name]) byId(name).value = view[name];
  }
  byId("out-of-range").hidden = byId("out-of-order").hidden = true;
}

function otherMeasure(measure) {
  const change = changeOf(measure);
  const total = spelled(totalOn(view.to, measure), measure) + (change ? ` (${signed(change, measure)})` : "");
  return element("span", link("a", { column: measure.name }, measure.label), ` ${total}`);
}

watch(["from", "to", "measure"], () => {
  const { from, to, measure } = view;
  showDays();
  for (const period of byId("periods").children) {
    period.ariaCurrent = (period.dataset.own ?? period.hash.slice(1)) === `from=${from}&to=${to}`;
  }
  const tags = [to <= data.closed.at(-1) && "closed", to < data.firstSeen && "assumed"];
  fill(byId("total-name"), `${measure.label} on ${dayOf(to)}`, tags.map(tagOf));
  fill(byId("total-amount"), spelled(totalOn(to, measure), measure));
  byId("total-amount").style.setProperty("--length", byId("total-amount").textContent.length);
  fill(byId("total-change"), element("b", signed(changeOf(measure), measure)), ` since ${dayOf(from)}`);
  const hadFocus = byId("others").contains(document.activeElement);
  fill(byId("others"), data.measures.filter((other) => other !== measure).map(otherMeasure));
  if (hadFocus) byId("others").querySelector("a").focus();
});

for (const name of ["from", "to"]) {
  const field = byId(name);
  const isAfterTo = () => name === "from" && isCovered(field.value) && field.value > view.to;
  // A day that is half typed is another day, so To gives way only once From is finished.
  field.onchange = () => {
    const day = field.value;
    if (isCovered(day) && !isAfterTo()) go({ [name]: day }, field);
    byId("out-of-range").hidden = isCovered(day) || day < "1000"; // a year that is being typed
    byId("out-of-order").hidden = !isAfterTo();
  };
  field.onblur = () => {
    if (isAfterTo()) go({ from: field.value, to: null });
    showDays();
  };
}
