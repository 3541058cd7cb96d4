// Follows the session, and ends or cancels it.

import { confirmFrom, reportTyping, updateComposer } from "./composer.js";
import { Refusal, call, newId, pause } from "./server.js";
import { keepInTab, keptInTab, shareEnding, sharedEnding } from "./storage.js";
import { MOST_ENTRIES, addEntries, find, setText, showCountdown, showState } from "./view.js";

const RETRY_MS = 1000;
const TICK_MS = 250;
// The server answers within 20 s, even with no news.
const TIME_FOR_POLL_MS = 25_000;

const tab = newId();
const dialog = find("dialog");
const session = keptInTab("session") ?? { entries: [], cursor: 0 };
const connection = { isOffline: false, refusal: undefined };

// What each button asks before it acts.
const QUESTIONS = {
  end: () => [
    "End the session?",
    `The agent answers what was sent, and then hands back. Its actions will be ${
      session.applies ? "applied" : "previewed, and nothing will change"
    }.${find("textarea").value.trim() ? " Your draft will not be sent." : ""}`,
    session.applies ? "End and apply" : "End and preview",
  ],
  cancel: () => [
    "Cancel the session?",
    "The agent is stopped for everyone, and nothing is applied.",
    "Stop and apply nothing",
  ],
};

function show(entries = []) {
  addEntries(entries);
  updateComposer(showState(session, connection), session.longest_message);
  // Someone else may have done it, or made it too late.
  if (dialog.open && find(`#${dialog.dataset.action}`).hidden) dialog.close();
}

function take({ page, ...news }) {
  const entries = page.missed ? [{ kind: "missed", count: page.missed }, ...page.entries] : page.entries;
  const idleLeft = news.status.idle_left_ms;
  Object.assign(session, news, {
    entries: [...session.entries, ...entries].slice(-MOST_ENTRIES),
    cursor: page.cursor,
    idleEnds: idleLeft === null ? null : Date.now() + idleLeft,
  });
  confirmFrom(entries);
  show(entries);
}

async function follow() {
  // A revision of 0 is answered at once, so the true state shows as soon as the server is reached.
  for (let revision = 0; !session.outcome && !connection.refusal; ) {
    let news;
    try {
      const path = `follow/${tab}/${session.cursor}/${revision}`;
      news = JSON.parse(await call(path, { timeoutMs: TIME_FOR_POLL_MS }));
    } catch (error) {
      connection.isOffline = true;
      if (error instanceof Refusal) connection.refusal = error.message;
      Object.assign(session, { idleEnds: null }, sharedEnding());
      revision = 0;
      show();
      await pause(RETRY_MS);
      continue;
    }
    connection.isOffline = false;
    take(news);
    // A browser has six connections for all of a server's tabs, so a hidden one must not hold any.
    revision = document.hidden ? 0 : news.status.revision;
    if (document.hidden && !session.outcome) await pause(RETRY_MS);
  }
  const { status, outcome, applies } = session;
  if (outcome) shareEnding({ status, outcome, applies });
  leave();
}

// The server stays for each tab until it hears this.
function leave() {
  keepInTab("session", session);
  call(`leave/${tab}`, { keepalive: true }).catch(() => {});
}

function ask(action) {
  const [question, consequence, answer] = QUESTIONS[action]();
  setText("#question", question);
  setText("#consequence", consequence);
  setText("#confirm", answer);
  dialog.dataset.action = action;
  dialog.showModal();
  // Gives them the whole idle timeout to decide.
  reportTyping();
}

async function act() {
  const { action } = dialog.dataset;
  dialog.close();
  setText("#problem", "");
  try {
    await call(action);
  } catch (error) {
    const isUnknown = !(error instanceof Refusal);
    // The button is gone once the status shows that it worked.
    if (isUnknown && find(`#${action}`).hidden) return;
    const unknown = `No answer to the request to ${action} the session. It is safe to try again.`;
    setText("#problem", isUnknown ? unknown : `Not done: ${error.message}.`);
  }
}

// The page's one trusted type, which can only name the service worker.
async function keepPageForReloads() {
  const rules = { createScriptURL: () => "offline.js" };
  const policy = window.trustedTypes?.createPolicy("offline", rules) ?? rules;
  await navigator.serviceWorker?.register(policy.createScriptURL(""));
}

for (const action in QUESTIONS) find(`#${action}`).addEventListener("click", () => ask(action));
find("#confirm").addEventListener("click", act);
find("#back").addEventListener("click", () => dialog.close());
find("#stay").addEventListener("click", reportTyping);
addEventListener("pagehide", leave);
// A new session's link on the same port differs only in its fragment.
addEventListener("hashchange", () => location.reload());
setInterval(() => showCountdown(session), TICK_MS);

keepPageForReloads().catch(() => {});
show(session.entries);
follow();
