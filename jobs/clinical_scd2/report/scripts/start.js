// Draws the page that the address asks for.

for (const button of document.querySelectorAll(".print")) button.onclick = () => print();
document.documentElement.classList.add("with-script");
render();
if (!view.study) showSection(addressed().get("at"));
