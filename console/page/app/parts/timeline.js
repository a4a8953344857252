import { h } from "../../public/dom.js";
import { clock, t } from "../text.js";

export function timeline(events) {
  const item = ({ action, at, actor }) =>
    h(
      "li",
      { "data-tone": action === "ai.error" ? "danger" : action.startsWith("ai.") ? "ai" : "plain" },
      h("span", t(`event.${action}`), !["ai", "asterisk"].includes(actor) && h("span.muted", ` · ${actor}`)),
      h("time.muted", clock(at)),
    );
  // The replies are in the transcript, and would bury the milestones.
  return h("ol.timeline", events.filter(({ action }) => action !== "ai.reply_generated").map(item));
}
