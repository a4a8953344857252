// One call in full: the recording in step with the text, each turn's reasons, and the timeline.

import { fill, h, patch } from "../../public/dom.js";
import { path } from "../api.js";
import { markButton } from "../improve/mark.js";
import { followCall } from "../parts/following.js";
import { dotted, empty, heading, operatorOf } from "../parts/labels.js";
import { callHeader, controls, summaryCard } from "../parts/popup.js";
import { timeline } from "../parts/timeline.js";
import { offset, reasons, utterance } from "../parts/transcript.js";
import { dateTime, t } from "../text.js";

const startOf = (segment) => new Date(segment.started_at ?? segment.at);

/** Each attachment to a gateway is a file of its own, and they play as one. */
function player(onTime) {
  const audio = h("audio", { controls: true, preload: "none", "aria-label": t("call.recording") });
  const problem = h("p.problem", { role: "alert" });
  let parts = [];
  let playing;

  function load(part) {
    if (part.url !== playing?.url || audio.error) audio.src = part.url;
    playing = part;
  }

  function playFrom(time) {
    load(parts.findLast((part) => new Date(part.started_at) <= time) ?? parts[0]);
    audio.currentTime = Math.max(0, (time - new Date(playing.started_at)) / 1000);
    // A newer click cuts this one short, which is no fault.
    audio.play().catch(() => {});
  }

  audio.addEventListener("timeupdate", () => onTime(new Date(playing.started_at).getTime() + audio.currentTime * 1000));
  audio.addEventListener("error", () => fill(problem, t("call.recording_lost")));
  audio.addEventListener("loadstart", () => fill(problem));
  audio.addEventListener("ended", () => {
    const next = parts[parts.findIndex((part) => part.url === playing.url) + 1];
    if (next) playFrom(new Date(next.started_at));
  });

  function offer(recordings) {
    parts = recordings;
    if (!playing && parts.length) load(parts[0]);
    return parts.length ? [audio, problem] : h("p.muted.small", t("call.no_recording"));
  }

  return { offer, playFrom };
}

function facts(call) {
  const fact = (name, text) => text && h("div", h("dt", t(`fact.${name}`)), h("dd", text));
  return h(
    "dl.facts",
    fact("urgency", call.urgency && t(`urgency.${call.urgency}`)),
    fact("status", call.interaction_status && t(`status.${call.interaction_status}`)),
    fact("assignee", call.assigned_to),
    fact("operator", operatorOf(call)),
    fact("id", call.call_id),
  );
}

export default function callView({ id, signal }) {
  const [title, popup, side] = [h("div"), h("div.popup.card"), h("aside.card.side")];
  const [sound, lines] = [h("div.player"), h("ol.transcript", { "aria-label": t("call.transcript") })];
  const element = h("div.sheet", title, h("div.detail", h("div.stack", popup, h("section.card", sound, lines)), side));
  let segments = [];

  const { offer, playFrom } = player((time) => {
    // A seek lands a hair before the line that was asked for.
    const place = segments.findLastIndex((segment) => startOf(segment) <= time + 50);
    const line = lines.children[place];
    if (line?.ariaCurrent) return;
    for (const each of lines.children) each.ariaCurrent = each === line ? "true" : null;
    line?.scrollIntoView({ block: "nearest" });
  });

  function show(detail) {
    const { call, transcript, turns, recordings } = detail;
    const line = (segment) => {
      const at = offset(call, segment);
      const time = recordings.length
        ? h("button.seek", { onclick: () => playFrom(startOf(segment)), "aria-label": t("call.play_from", { time: at }) }, `▸ ${at}`)
        : h("time", at);
      const turn = segment.source === "reply" && turns.find((each) => each.turn === segment.turn);
      return utterance(segment, time, turn && [reasons(turn, segment.timings), markButton(detail, turn)]);
    };
    segments = transcript;
    patch(title, heading(dotted(t("call.title"), dateTime(call.started_at))));
    patch(popup, callHeader(detail), summaryCard(detail), controls(detail));
    patch(sound, offer(recordings));
    patch(lines, transcript.map(line));
    patch(side, facts(call), h("h2", t("call.timeline")), timeline(detail.timeline));
  }

  followCall(id, signal, show, (error) => {
    fill(popup, empty("alert", error.message));
    for (const part of [title, sound, lines, side]) fill(part);
  });
  return element;
}
