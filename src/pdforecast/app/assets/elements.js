// Building the page. Text is only ever set as text.

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function button(text, onclick, properties = {}) {
  return element("button", { type: "button", onclick, ...properties }, text);
}

export function removeButton(what, onclick) {
  return button("×", onclick, { className: "remove", ariaLabel: `Remove ${what}`, title: "Remove" });
}

export function wrong(text, properties = {}) {
  return element("p", { className: "note wrong", ...properties }, text);
}

// The places that a template leaves for a script to fill, by name.
export function slots(root) {
  return Object.fromEntries([...root.querySelectorAll("[data-show]")].map((slot) => [slot.dataset.show, slot]));
}

export function onButtons(root, actions) {
  for (const each of root.querySelectorAll("[data-do]")) each.addEventListener("click", () => actions[each.dataset.do]());
}

export function onFiles(root, name, take) {
  const input = root.querySelector(`[data-file="${name}"]`);
  root.querySelector(`[data-opens="${name}"]`).addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = ""; // so that the same file can be chosen again, once corrected
    if (files.length) take(files);
  });
}

export function saveAs(name, blob) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
