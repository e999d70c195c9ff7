// The totals over time, of which one column's are shown at once.

watch(["by"], () => {
  const panels = [...document.querySelectorAll(".breakdown")];
  const chosen = panels[view.by - 1] ?? panels[0];
  panels.forEach((panel) => panel.classList.toggle("chosen", panel === chosen));
  document.querySelectorAll("#groups .tabs a").forEach((tab, at) => (tab.ariaCurrent = panels[at] === chosen));
});
