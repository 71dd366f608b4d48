// A list of the tab's models, with a button that adds one from a file.

import { onFiles } from "./elements.js";
import { refresh, watch } from "./holdings.js";
import { upload } from "./server.js";

export function choose(select, key) {
  select.value = key;
  select.dispatchEvent(new Event("input", { bubbles: true }));
}

export function offerModels(picker, showError) {
  const select = picker.querySelector("select");
  const own = [...select.options];
  let listed;
  watch(({ models }) => {
    if (listed === JSON.stringify(models)) return;
    const chosen = listed && select.value;
    listed = JSON.stringify(models);
    select.replaceChildren(...own, ...models.map(({ key, name }) => new Option(name, key)));
    select.value = chosen;
    if (select.selectedIndex >= 0) return;
    select.selectedIndex = 0;
    if (chosen) choose(select, select.value);
  });
  onFiles(picker, select.id, async ([file]) => {
    try {
      const { key } = await upload("models", file);
      await refresh();
      choose(select, key);
    } catch (error) {
      showError(error);
    }
  });
}
