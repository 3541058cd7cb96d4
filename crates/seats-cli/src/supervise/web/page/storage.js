// What the browser keeps of a session. Storage may be full or forbidden, and the page works without.

import { token } from "./server.js";

const ENDINGS = "seats-endings";
const MOST_ENDINGS = 8;

// Tells sessions on one port apart, without storing a secret.
const session = token.slice(-8);

function read(storage, key) {
  try {
    return JSON.parse(window[storage].getItem(key));
  } catch {
    return null;
  }
}

function write(storage, key, value) {
  try {
    window[storage].setItem(key, JSON.stringify(value));
  } catch {
    // Only a reload or another tab will miss it.
  }
}

// These last as long as the tab, so the conversation is not left behind in the browser.
export const keepInTab = (name, value) => write("sessionStorage", `seats-${name}`, { session, value });

export function keptInTab(name) {
  const kept = read("sessionStorage", `seats-${name}`);
  return kept?.session === session ? kept.value : undefined;
}

// An ending is shared with every tab, including those opened after the server has gone.
export function shareEnding(ending) {
  const others = (read("localStorage", ENDINGS) ?? []).filter((kept) => kept.session !== session);
  write("localStorage", ENDINGS, [{ session, ending }, ...others].slice(0, MOST_ENDINGS));
}

export const sharedEnding = () =>
  read("localStorage", ENDINGS)?.find((kept) => kept.session === session)?.ending;
