// A form whose fields live in the address, so that a filtered view can be bookmarked.

import { h } from "../../public/dom.js";
import { query } from "../api.js";
import { tenantName, tenants } from "../me.js";
import { keysOf, t } from "../text.js";

export function choice(name, chosen, options) {
  const items = options.map(([value, label]) => {
    const option = h("option", { selected: value === chosen }, label);
    option.value = value;
    return option;
  });
  return h("select", { name, "aria-label": t(`filter.${name}`) }, items);
}

/** A choice among the words of one table, or none of them. */
export function wordChoice(name, params) {
  const words = keysOf(name).filter((key) => key !== "unknown");
  return choice(name, params[name], [["", t(`filter.any_${name}`)], ...words.map((key) => [key, t(`${name}.${key}`)])]);
}

export function tenantChoice(params) {
  const options = tenants.map((tenant) => [tenant, tenantName(tenant)]);
  return tenants.length > 1 && choice("tenant", params.tenant, [["", t("filter.any_tenant")], ...options]);
}

export function filterForm(view, fields, apply) {
  const values = () => Object.fromEntries(new FormData(form));
  function changed(event) {
    event.preventDefault();
    history.replaceState(null, "", `#/${view}?${query(values())}`);
    apply(values());
  }
  const onchange = (event) => event.target.matches("select") && changed(event);
  const form = h("form.filters", { role: "search", onsubmit: changed, onchange }, fields);
  apply(values());
  return form;
}
