// Whatever the server sends is only ever set as text; the page's policy forbids any other way.

const RETRY_MS = 1000;
const STAGES = {
  queued: "Waiting for the agent to be free.",
  working: "The agent is working.",
  listening: "The agent is listening.",
  handing_back: "Waiting for the agent's handback.",
};

const find = (selector) => document.querySelector(selector);
const [main, form, controls, draft] = ["main", "form", "fieldset", "textarea"].map(find);
const token = location.hash.slice(1);
let stage = "queued";

class Refusal extends Error {}

// Always a POST, for which a browser names the page's origin.
async function call(path, body) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(path, { method: "POST", headers, body });
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

function element(tag, textContent) {
  return Object.assign(document.createElement(tag), { textContent });
}

function addLine(className, speaker, text) {
  const article = find("#transcript").appendChild(document.createElement("article"));
  article.className = className;
  article.append(element("h2", speaker), element("p", text));
}

function show({ page, outcome }) {
  const wasAtEnd = main.scrollHeight - main.scrollTop - main.clientHeight < 40;
  if (page.missed) addLine("note", "seats", `${page.missed} entries are no longer kept.`);
  for (const { kind, text } of page.entries) {
    if (text !== undefined) addLine(kind, kind, text);
    if (kind === "timed_out") addLine("note", "seats", "The session was idle for too long.");
    if (kind in STAGES && stage !== "handing_back") stage = kind;
  }
  if (outcome) {
    find("#outcome p").textContent = outcome.text;
    find("#outcome").classList.toggle("failed", outcome.exit_code !== 0);
    find("#outcome").hidden = false;
  }
  if (wasAtEnd || outcome) main.scrollTop = main.scrollHeight;
}

function setStatus(text, canTalk = false) {
  const opens = canTalk && controls.disabled;
  find("#status").textContent = text;
  controls.disabled = !canTalk;
  if (opens) draft.focus();
}

async function follow() {
  for (let cursor = 0; ; ) {
    try {
      const news = await (await call(`transcript/${cursor}`)).json();
      if (news.page) {
        cursor = news.page.cursor;
        show(news);
      }
      if (news.outcome) return setStatus("The session is over.");
      const ending = news.applies ? "applies" : "only previews";
      const canTalk = stage !== "handing_back";
      setStatus(`${STAGES[stage]} The session's end ${ending} its actions.`, canTalk);
    } catch (error) {
      if (error instanceof Refusal) return setStatus(`Not admitted: ${error.message}.`);
      setStatus("The session cannot be reached; it may be over. Trying again…");
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
  }
}

async function act(path, body) {
  const problem = await call(path, body).then(() => "", (error) => `Not sent: ${error.message}.`);
  find("#problem").textContent = problem;
  return !problem;
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (draft.readOnly || !draft.value.trim()) return;
  draft.readOnly = true;
  if (await act("say", draft.value)) draft.value = "";
  draft.readOnly = false;
});

draft.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});

find("#end").addEventListener("click", () => act("end"));

// A new session's link on the same port differs only in its fragment.
addEventListener("hashchange", () => location.reload());

follow();
