import { fill, h } from "../../public/dom.js";
import { get } from "../api.js";
import { t } from "../text.js";

/** A list that loads its first page at once, and each further one on request. */
export function pagedList(address, values, item, whenEmpty) {
  const list = h("ul");
  const foot = h("div.more");
  const element = h("div.paged", { "aria-busy": "true" }, list, foot);

  async function load(cursor) {
    const hadFocus = foot.contains(document.activeElement);
    fill(foot, h("p.muted", t("shell.loading")));
    try {
      const page = await get(address, { ...values, cursor });
      const rows = page.items.map((each) => h("li", item(each)));
      list.append(...rows);
      fill(foot, page.next && h("button", { onclick: () => load(page.next) }, t("shell.more")));
      if (!list.children.length) fill(element, whenEmpty);
      if (hadFocus) rows[0]?.querySelector("a, button")?.focus();
    } catch (error) {
      fill(foot, h("p.problem", { role: "alert" }, error.message), h("button", { onclick: () => load(cursor) }, t("shell.retry")));
    }
    element.ariaBusy = "false";
  }

  load();
  return element;
}
