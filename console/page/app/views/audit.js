// Who did what.

import { h } from "../../public/dom.js";
import { tenantName } from "../me.js";
import { dotted, empty, heading } from "../parts/labels.js";
import { pagedList } from "../parts/paged.js";
import { clock, day, t } from "../text.js";

function entry({ at, actor, action, tenant, subject }) {
  return h(
    "div.item.entry",
    h("time.muted.small", `${day(at)}, ${clock(at)}`),
    h("span", h("strong", actor), " · ", t(`audit.${action}`)),
    h("span.muted.small", dotted(subject, tenant && tenantName(tenant))),
  );
}

export default function auditView() {
  return h("div.sheet", heading(t("view.audit")), h("div.card", pagedList("/audit", {}, entry, empty("audit", t("overview.nothing")))));
}
