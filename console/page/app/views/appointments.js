// One day of an agent's bookings, where an appointment can be moved or cancelled.

import { fill, h, patch } from "../../public/dom.js";
import { language } from "../../public/preferences.js";
import { UNASKED, get, path, send } from "../api.js";
import { loadAssets } from "../assets.js";
import { watchWork } from "../live.js";
import { agents } from "../me.js";
import { ask, notify } from "../parts/dialogs.js";
import { choice, dateInput, filterForm } from "../parts/filters.js";
import { succession } from "../parts/following.js";
import { icon } from "../parts/icons.js";
import { callerOf, chip, dotted, empty, heading } from "../parts/labels.js";
import { t } from "../text.js";

await loadAssets("appointments");

// Staff change their calendars without telling us.
const REFRESH_MS = 15_000;
const DAY_MS = 24 * 3600 * 1000;

export const keepers = agents.filter((agent) => agent.takes_bookings);

// A day here is the agent's, as 2027-01-04, and is never moved into the browser's zone.
const dayName = (date) => new Date(date).toLocaleDateString(language, { timeZone: "UTC", weekday: "long", day: "numeric", month: "long" });
const todayIn = (timeZone) => new Date().toLocaleDateString("sv", { timeZone });
const later = (date, days) => new Date(Date.parse(date) + days * DAY_MS).toISOString().slice(0, 10);
const [dateOf, timeOf] = [(moment) => moment.slice(0, 10), (moment) => moment.slice(11)];
const phoneOf = ({ phone }) => phone && callerOf({ caller_number: phone });
const whose = (entry) => entry.name || phoneOf(entry) || t("bookings.taken");
const described = (entry) => dotted(`${dayName(dateOf(entry.start))}, ${timeOf(entry.start)}`, entry.service, entry.staff);
const seen = ({ id, start, staff }) => ({ id, start, staff });

function move(address, entry, able, reload) {
  const date = dateInput("date", dateOf(entry.start), { required: true });
  const staff = h("select", { name: "staff" }, able.map((who) => h("option", { value: who, selected: who === entry.staff }, who)));
  const time = h("select", { name: "time", required: true });
  const state = h("p.muted.small", { role: "status" });
  const next = succession();

  async function offerTimes() {
    const asking = next();
    fill(time);
    if (!date.checkValidity()) return;
    fill(state, t("shell.loading"));
    const wanted = { appointment: seen(entry), date: date.value, staff: staff.value };
    const answer = await send("POST", `${address}/free-times`, wanted).catch((error) => error);
    if (asking.aborted) return;
    if (answer instanceof Error) return fill(state, answer.message);
    const times = answer.filter((each) => `${date.value}T${each}` !== entry.start || (staff.value && staff.value !== entry.staff));
    fill(time, times.map((each) => h("option", each)));
    fill(state, t(times.length ? "bookings.not_told" : "bookings.no_times"));
  }

  async function submit(to) {
    try {
      await send("POST", `${address}/move`, { appointment: seen(entry), ...to });
      notify(t("bookings.moved", { day: dayName(to.date), time: to.time }));
    } catch (error) {
      offerTimes();
      throw error;
    } finally {
      reload();
    }
  }

  for (const field of [date, staff]) field.addEventListener("change", offerTimes);
  ask({
    title: t("bookings.move_title", { name: whose(entry) }),
    fields: [
      h("p.muted", described(entry)),
      h("label", t("field.date"), date),
      able.length > 1 && h("label", t("field.with"), staff),
      h("label", t("field.time"), time),
      state,
    ],
    confirm: t("bookings.move"),
    submit,
  });
  offerTimes();
}

function cancel(address, entry, reload) {
  ask({
    title: t("bookings.cancel_title", { name: whose(entry) }),
    fields: [h("p.muted", described(entry)), h("p.muted.small", t("bookings.not_told"))],
    confirm: t("bookings.cancel_confirm"),
    dismiss: t("bookings.keep"),
    destructive: true,
    submit: () =>
      send("POST", `${address}/cancel`, { appointment: seen(entry) })
        .then(() => notify(t("bookings.cancelled")))
        .finally(reload),
  });
}

function row(address, day, entry, reload) {
  const key = [address, entry.id, entry.start, entry.staff].join(" ");
  const button = (name, onclick) =>
    h("button", { onclick, "data-key": `${name} ${key}`, "aria-label": `${t(`bookings.${name}`)}: ${whose(entry)}, ${timeOf(entry.start)}` }, t(`bookings.${name}`));
  const [from, to] = [entry.start, entry.end].map((moment) => (dateOf(moment) === day.date ? timeOf(moment) : null));
  return h(
    "li.item.appointment",
    { "data-key": key },
    h("time", h("strong", from ?? "00:00"), h("span.muted", ` – ${to ?? "24:00"}`)),
    h(
      "div",
      h("div.line", h(entry.name || entry.phone ? "strong" : "span.muted", whose(entry)), entry.confirmed && chip("person", icon("check"), t("bookings.confirmed"))),
      h(
        "p.muted.small",
        dotted(entry.service, entry.staff, entry.name && phoneOf(entry)),
        entry.booked_in && [" ", h("a", { href: path`#/call/${entry.booked_in}` }, t("call.details_link"))],
      ),
    ),
    entry.changeable &&
      h("div.line", button("move", () => move(address, entry, day.staff_for[entry.service], reload)), button("cancel", () => cancel(address, entry, reload))),
  );
}

export default function appointmentsView({ params, signal }) {
  const first = keepers.find((each) => each.id === params.agent) ?? keepers[0];
  const agent = choice("agent", first.id, keepers.map((each) => [each.id, each.name]));
  const zone = () => keepers.find((each) => each.id === agent.value).timezone;
  const date = dateInput("date", params.date, { "aria-label": t("field.date") });
  const [title, list, note] = [h("h2", { "aria-live": "polite" }), h("ul"), h("div.more")];
  const next = succession(signal);

  async function load(how) {
    const [asking, address] = [next(), path`/agents/${agent.value}/appointments`];
    const day = await get(address, { date: date.value }, how).catch((error) => error);
    if (asking.aborted) return;
    if (day instanceof Error) return patch(note, h("p.problem", { role: "alert" }, day.message));
    patch(list, day.appointments.map((entry) => row(address, day, entry, refresh)));
    patch(note, !day.appointments.length && empty("appointments", t("bookings.none")), !day.complete && h("p.problem", t("bookings.incomplete")));
  }

  const refresh = () => load(UNASKED);
  function turnTo(day) {
    date.value = day;
    form.requestSubmit();
  }
  const step = (name, days) =>
    h(`button.${name}`, { type: "button", "aria-label": t(`bookings.${name}`), onclick: () => turnTo(later(date.value || todayIn(zone()), days)) }, icon("next"));
  const today = h("button", { type: "button", onclick: () => turnTo(todayIn(zone())) }, t("bookings.today"));

  date.value ||= todayIn(zone());
  agent.hidden = keepers.length === 1;
  const form = filterForm("appointments", [agent, h("div.days", step("previous", -1), date, step("following", 1)), today], () => {
    fill(title, dayName(date.value || todayIn(zone())), h("span.muted.small", zone()));
    fill(list);
    fill(note, h("p.muted", t("shell.loading")));
    load();
  });
  const timer = setInterval(refresh, REFRESH_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  // A caller's booking also leaves a work item.
  watchWork(refresh, signal);
  return h("div.sheet", heading(t("view.appointments"), form), h("section.card.bookings", title, list, note));
}
