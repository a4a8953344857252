// Away from the live view, a call that needs a person pops up in a corner. It never takes the
// focus, and stays on its call until that is settled, so that no button changes under a finger.

import { h, patch } from "../../public/dom.js";
import { path } from "../api.js";
import { live, watch } from "../live.js";
import { me } from "../me.js";
import { t } from "../text.js";
import { needingPerson } from "./banners.js";
import { followCall, succession } from "./following.js";
import { callHeader, controls, summaryCard } from "./popup.js";

export function incomingPopup() {
  const element = h("aside.incoming.card", { "aria-label": t("state.waiting"), hidden: true });
  const next = succession();
  const dismissed = new Set();
  const waitOf = (call) => `${call.call_id} ${call.waiting_since}`;
  let shown;

  function show(detail) {
    const dismiss = () => {
      dismissed.add(waitOf(live.calls.get(shown) ?? detail.call));
      choose();
    };
    const open = h("a.small", { href: path`#/live/${shown}` }, t("call.transcript_link"));
    patch(element, callHeader(detail, dismiss), summaryCard(detail), controls(detail), open).hidden = false;
  }

  function choose() {
    const calls = [
      ...[...live.calls.values()].filter((call) => call.call_id === shown && call.claimed_by === me.name),
      ...needingPerson().filter((call) => !call.claimed_by),
    ].filter((call) => !dismissed.has(waitOf(call)));
    if (calls.some((call) => call.call_id === shown)) return;
    const signal = next();
    shown = calls[0]?.call_id;
    patch(element).hidden = true;
    if (shown) followCall(shown, signal, show);
  }

  watch(choose);
  return element;
}
