// Draws the page that the address asks for.

for (const button of document.querySelectorAll(".print")) button.onclick = () => print();
// Lists grow for the paper, which moves the page under the reader. The browser lays it out again after `afterprint`.
let scrolled = [];
addEventListener("beforeprint", () => (scrolled = [scrollY, byId("story").scrollTop]), { capture: true });
addEventListener("afterprint", () =>
  requestAnimationFrame(() => {
    scrollTo(0, scrolled[0]);
    byId("story").scrollTop = scrolled[1];
  }),
);
document.documentElement.classList.add("with-script");
render();
if (!view.study) showSection(addressed().get("at"));
