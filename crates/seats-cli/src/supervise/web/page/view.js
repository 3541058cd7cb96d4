// Shows the session. Whatever the server sends is only ever set as text; the page's policy forbids
// any other way.

import { me } from "./server.js";

export const MOST_ENTRIES = 1000;
const CANCELLED_EXIT_CODE = 130;
const TITLE = document.title;

const STAGES = {
  starting: "The agent is starting.",
  queued: "Queued: an earlier pass has the agent. Messages sent now will wait for it.",
  working: "The agent is working.",
  listening: "The agent is listening.",
};

const ENDING_STAGES = {
  queued: "It is still queued behind an earlier pass.",
  handing_back: "Waiting for the agent's handback.",
  executing: "The executor has the handback.",
};

export const find = (selector) => document.querySelector(selector);

// The marks that set a direction could show an action's words in another order.
const inOrder = (text) => text.replace(/[\u202a-\u202e\u2066-\u2069]/g, " ");

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: inOrder(text) });
}

// Leaves equal text alone, or a screen reader would repeat it and a selection would be lost.
export function setText(selector, text) {
  if (find(selector).textContent !== inOrder(text)) find(selector).textContent = inOrder(text);
}

function bubble(className, speaker, text) {
  const article = element("article", className);
  article.append(element("p", "speaker", speaker), element("p", "", text));
  return article;
}

function describeCall({ name, command, path, status, exit_code }) {
  const what = command ? `$ ${command}` : `${name} ${path ?? ""}`.trim();
  return `[${status}${exit_code ? `, exit code ${exit_code}` : ""}] ${what}`;
}

// `undefined` for an entry that only marks a stage.
function render({ kind, text, name, attach, warning, detail, count, call, diagnosis }) {
  switch (kind) {
    case "agent":
      return bubble("agent", "Agent", text);
    case "operator":
      if (!name) return bubble("operator", "At the terminal", text);
      text = text.slice(`${name}: `.length);
      return name === me ? bubble("operator own", `${name} (you)`, text) : bubble("operator", name, text);
    case "warned":
      return element("p", "note warning", `Warning: ${warning}${detail ? `: ${detail}` : ""}`);
    case "called":
      return element("p", "note call", describeCall(call));
    case "tool_stopped":
      return element("p", "note warning", `Stopped a tool: ${diagnosis.summary}`);
    case "diagnosed":
      return element("p", "note warning", `Diagnosis: ${diagnosis.summary}`);
    case "terminal":
      return element("p", "note", `To watch this turn: ${attach}`);
    case "handing_back":
      return element("p", "note", "The agent was asked for its handback.");
    case "missed":
      return element("p", "note", `${count} entries are no longer kept.`);
  }
}

export function addEntries(entries) {
  const transcript = find("#transcript");
  transcript.append(...entries.map(render).filter(Boolean));
  while (transcript.childElementCount > MOST_ENTRIES) transcript.firstElementChild.remove();
}

function showOutcome({ text, exit_code }) {
  const [summary, ...details] = text.split("\n");
  setText("#outcome .summary", summary);
  setText("#outcome .details", details.join("\n"));
  const outcome = find("#outcome");
  outcome.className = { 0: "", [CANCELLED_EXIT_CODE]: "cancelled" }[exit_code] ?? "failed";
  outcome.hidden = false;
  outcome.scrollIntoView({ block: "nearest" });
}

function whoDidIt({ ended_by, cancelled_by }) {
  const [by, verb] = cancelled_by ? [cancelled_by, "Cancelled"] : [ended_by, "Ended"];
  if (!by) return "";
  if (by.kind === "idle_timeout") return "It was idle for too long.";
  return by.name ? `${verb} by ${by.name}.` : `${verb} at the terminal.`;
}

// The status line's tone, and its words.
function describe({ status, outcome }, { refusal, isOffline }) {
  if (outcome) return ["", `The session is over. ${whoDidIt(status)}`];
  if (refusal) return ["broken", `Not admitted: ${refusal}.`];
  if (isOffline) return ["broken", "The session cannot be reached; it may be over. Trying again…"];
  if (!status) return ["", "Connecting…"];
  if (status.cancelled_by) return ["urgent", `The agent is being stopped. ${whoDidIt(status)}`];
  if (status.ended_by) {
    const stage = ENDING_STAGES[status.stage] ?? "The agent is finishing its answers.";
    return ["urgent", `The session is ending. ${whoDidIt(status)} ${stage}`];
  }
  if (status.times_out_soon) return ["urgent", "The session is idle, and about to end."];
  const tone = { listening: "ready", working: "busy" }[status.stage] ?? "";
  return [tone, STAGES[status.stage] ?? STAGES.working];
}

export function showCountdown({ applies, idleEnds }) {
  const seconds = Math.max(0, Math.ceil((idleEnds - Date.now()) / 1000));
  const left = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  const effect = applies ? "applies" : "previews";
  const words = `Unless someone types, it ends in ${left} and ${effect} the agent's actions.`;
  setText("#countdown", idleEnds ? words : "");
  // For an operator who is in another tab.
  document.title = find("#stay").hidden ? TITLE : `Ends in ${left} · ${TITLE}`;
}

// Returns whether the session takes messages.
export function showState(session, connection) {
  const { status, outcome, applies } = session;
  const [tone, words] = describe(session, connection);
  find("#state").className = tone;
  setText("#status", words.trim());
  const isLive = Boolean(status) && !outcome && !connection.refusal && !status.cancelled_by;
  const isOpen = isLive && !status.ended_by;
  const mode = applies ? "Actions are applied at the end" : "Actions are only previewed";
  setText("#mode", isLive ? `${me} · ${mode}` : "");
  find("#end").hidden = !isOpen;
  find("#cancel").hidden = !isLive || status.stage === "executing";
  find("#stay").hidden = !isOpen || !status.times_out_soon;
  for (const button of ["#end", "#cancel", "#stay"]) find(button).disabled = connection.isOffline;
  showCountdown(session);
  if (outcome && find("#outcome").hidden) showOutcome(outcome);
  return isOpen;
}
