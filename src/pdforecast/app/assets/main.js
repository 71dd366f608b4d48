// Starts both halves of the app, and shows the one that the address names.

function showView() {
  const links = [...document.querySelectorAll(".views a")];
  const chosen = links.find(({ hash }) => hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === chosen ? "page" : null;
    document.querySelector(link.hash).hidden = link !== chosen;
  }
  scrollTo(0, 0);
}

history.replaceState(null, "", `/${location.hash}`); // the cookie now stands for the token
// A file that misses its target would otherwise replace the page.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
await Promise.all(["./patient.js", "./files.js", "./results.js"].map((module) => import(module)));
addEventListener("hashchange", showView);
showView(); // only now, when every button works
