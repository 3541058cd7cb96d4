// The message box. A message keeps its key until it is known to have arrived, so a resend is safe.

import { Refusal, call, me, newId, pause } from "./server.js";
import { keepInTab, keptInTab } from "./storage.js";
import { find, setText } from "./view.js";

const SEND_TRIES = 3;
const RESEND_MS = 1000;
const TYPING_MS = 1000;

const [form, draft, button] = ["form", "textarea", "#send"].map(find);
const kept = keptInTab("draft");
let unconfirmed = kept?.unconfirmed;
let [isOpen, isSending, longestMessage] = [false, false, Infinity];
let [isReportingTyping, hasTyped] = [false, false];
draft.value = kept?.text ?? "";

function refresh() {
  // A draft outlasts the session, so that it can be copied.
  form.hidden = !isOpen && !draft.value;
  draft.readOnly = !isOpen || isSending;
  button.disabled = draft.readOnly;
  keepInTab("draft", { text: draft.value, unconfirmed });
}

export function updateComposer(opens, longest) {
  const wasOpen = isOpen;
  [isOpen, longestMessage] = [opens, longest];
  refresh();
  if (isOpen && !wasOpen) draft.focus();
  if (isOpen || !wasOpen) return;
  const fate = unconfirmed ? "This message may not have arrived." : "This draft was not sent.";
  setText("#problem", draft.value ? fate : "");
}

// The transcript can show that a message arrived, though the answer to its request was lost.
export function confirmFrom(entries) {
  const isIt = ({ name, text }) => name === me && text === `${me}: ${unconfirmed.text}`;
  if (unconfirmed && entries.some(isIt)) confirm(unconfirmed);
}

function confirm(message) {
  if (message !== unconfirmed) return;
  if (draft.value.trim() === message.text) draft.value = "";
  [unconfirmed, isSending] = [undefined, false];
  setText("#problem", "");
  refresh();
}

function sizeProblem() {
  const bytes = new TextEncoder().encode(draft.value.trim()).length;
  if (bytes <= longestMessage) return "";
  const [size, limit] = [bytes, longestMessage].map((count) => count.toLocaleString("en"));
  return `Too long to send: this message has ${size} bytes, and the limit is ${limit}.`;
}

// Returns what went wrong, unless the message is confirmed in the meantime.
async function deliver(message) {
  for (let tries = 0; tries < SEND_TRIES && message === unconfirmed; tries++) {
    try {
      await call("say", { body: message.text, headers: { "Idempotency-Key": message.key } });
      return confirm(message);
    } catch (error) {
      if (error instanceof Refusal) return `Not sent: ${error.message}.`;
      await pause(RESEND_MS);
    }
  }
  return "No answer, so this may not have arrived. Send it again: the agent gets it only once.";
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = draft.value.trim();
  if (draft.readOnly || !text) return;
  setText("#problem", sizeProblem());
  if (sizeProblem()) return;
  const message = unconfirmed?.text === text ? unconfirmed : { text, key: newId() };
  [unconfirmed, isSending] = [message, true];
  refresh();
  const problem = await deliver(message);
  if (message !== unconfirmed) return;
  isSending = false;
  setText("#problem", problem);
  refresh();
});

// Restarts the idle timeout: at once, and again for whatever is typed in the next moment.
export async function reportTyping() {
  hasTyped = true;
  if (isReportingTyping) return;
  isReportingTyping = true;
  while (hasTyped) {
    hasTyped = false;
    await call("typing").catch(() => {});
    await pause(TYPING_MS);
  }
  isReportingTyping = false;
}

draft.addEventListener("input", () => {
  setText("#problem", sizeProblem());
  refresh();
  reportTyping();
});

draft.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
