// Questions to the user, and short notices.

import { fill, h } from "../../public/dom.js";
import { t } from "../text.js";

const NOTICE_MS = 7000;

export const notices = h("div.notices", { role: "status" });

export function notify(text, tone = "plain") {
  const notice = h("p.notice", { "data-tone": tone }, text);
  notices.append(notice);
  setTimeout(() => notice.remove(), NOTICE_MS);
}

export const complain = (error) => notify(error.message, "danger");

/** A modal form. `submit` gets its fields; if it throws, the form stays open and says why. */
export function ask({ title, fields, confirm, destructive, submit }) {
  const problem = h("p.problem", { role: "alert" });
  const button = h(destructive ? "button.destructive" : "button.primary", confirm);
  async function onsubmit(event) {
    event.preventDefault();
    button.disabled = true;
    try {
      await submit(Object.fromEntries(new FormData(event.target)));
      dialog.close();
    } catch (error) {
      fill(problem, error.message);
      button.disabled = false;
    }
  }
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, t("shell.cancel"));
  const dialog = h(
    "dialog.card",
    { "aria-label": title, onclose: () => dialog.remove() },
    h("form", { onsubmit }, h("h2", title), fields, problem, h("footer", cancel, button)),
  );
  document.body.append(dialog);
  dialog.showModal();
}
