// A customer's calls, each with its milestones.

import { fill, h } from "../../public/dom.js";
import { path } from "../api.js";
import { callerOf, dotted, empty, heading, stateChip, timer, warningChips } from "../parts/labels.js";
import { pagedList } from "../parts/paged.js";
import { timeline } from "../parts/timeline.js";
import { dateTime, t } from "../text.js";

export default function customerView({ id }) {
  const who = h("p.muted");
  function visit({ call, timeline: events }) {
    if (!who.textContent) fill(who, dotted(callerOf(call), call.caller_name));
    return h(
      "article.item.visit",
      h(
        "div.stack",
        h("div.line", h("a", { href: path`#/call/${call.call_id}` }, h("strong", dateTime(call.started_at))), stateChip(call), warningChips(call), h("span.muted.small", timer(call))),
        h("p", call.summary),
        call.handoff_code && h("p.muted.small", t(`reason.${call.handoff_code}`)),
      ),
      timeline(events),
    );
  }
  const visits = pagedList(path`/customers/${id}/history`, {}, visit, empty("person", t("explorer.none")));
  return h("div.sheet", heading(t("view.customer"), who), h("div.card", visits));
}
