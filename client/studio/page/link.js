// The link to the server: questions, edits that must not be lost, and news.

import { byId, make } from "./dom.js";

/** @typedef {{message: string, hint?: string | null}} Trouble */

const RETRY_MS = 1000;
const OUTBOX = `outbox ${location.pathname}`;

class Refusal extends Error {
  /** @param {Trouble} trouble @param {boolean} mayPass Whether asking again may work, as once a full disk has room. */
  constructor({ message, hint }, mayPass) {
    super(message);
    this.hint = hint;
    this.mayPass = mayPass;
  }
}

/**
 * Gets the path, or posts the body to it.
 * @param {string} path
 * @param {unknown} [body]
 * @param {AbortSignal} [signal]
 */
export async function ask(path, body, signal) {
  const post = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { ...(body === undefined ? {} : post), signal: signal ?? null });
  const text = await response.text();
  const answer = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : null;
  if (!response.ok) throw new Refusal(answer ?? { message: text }, response.status === 503);
  return answer;
}

/** @param {string} text */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {Trouble} trouble */
export function troubleBox({ message, hint }) {
  const lines = [make("strong", {}, sentence(message)), sentence(hint ?? "")];
  return make("p", { className: "trouble", role: "alert" }, ...lines);
}

/** @param {unknown} error */
export function complain(error) {
  if (error instanceof DOMException && error.name === "AbortError") return;
  const box = troubleBox(error instanceof Error ? error : { message: String(error) });
  byId("toasts").replaceChildren(box);
  setTimeout(() => box.remove(), 8000);
}

/** Edits that the server has yet to confirm. They outlive a reload, and sending one twice does no harm. */
const outbox = /** @type {[string, unknown][]} */ (JSON.parse(sessionStorage.getItem(OUTBOX) ?? "[]"));
let [isSending, isReachable, wasRefused, isHeldUp] = [false, true, false, false];
let onSettled = () => {};

export const isSaved = () => outbox.length === 0;

/** @param {string} path @param {unknown} edit */
export function save(path, edit) {
  outbox.push([path, edit]);
  wasRefused = false;
  keep();
  void send();
}

function keep() {
  showState();
  try {
    sessionStorage.setItem(OUTBOX, JSON.stringify(outbox));
  } catch {
    // Huge edits may not fit. They are still sent, and a reload must not replay the older list.
    sessionStorage.removeItem(OUTBOX);
  }
}

async function send() {
  if (isSending || isSaved()) return;
  isSending = true;
  for (let next = outbox[0]; next; next = outbox[0]) {
    try {
      await ask(...next);
    } catch (error) {
      if (!(error instanceof Refusal) || error.mayPass) {
        isHeldUp = error instanceof Refusal;
        if (isHeldUp && !byId("toasts").hasChildNodes()) complain(error);
        showState();
        await pause();
        continue;
      }
      wasRefused = true;
      complain(error);
    }
    isHeldUp = false;
    outbox.shift();
    keep();
  }
  isSending = false;
  onSettled();
}

const pause = () => new Promise((resolve) => setTimeout(resolve, RETRY_MS));

function showState() {
  const state = !isReachable || wasRefused || isHeldUp ? "failed" : isSaved() ? "saved" : "saving";
  const failure = !isReachable ? "Not connected" : isHeldUp ? "Not saved yet: trying again" : "Last change not saved";
  byId("saved").dataset.state = state;
  byId("saved").textContent = { saved: "All changes saved", saving: "Saving…", failed: failure }[state];
  byId("offline").hidden = isReachable;
  byId("main").inert = !isReachable;
}

/**
 * Calls each topic's handler with its latest post, for as long as the page lives.
 * @param {Record<string, (post: never) => void>} handlers
 * @param {() => void} settled Called whenever the last waiting edit has been saved or refused.
 */
export async function follow(handlers, settled) {
  onSettled = settled;
  addEventListener("beforeunload", (event) => !isSaved() && event.preventDefault());
  void send();
  for (let version = 0; ; ) {
    // A browser has only six connections to one server, so a hidden tab gives its own up.
    while (document.hidden) await new Promise((shown) => addEventListener("visibilitychange", shown, { once: true }));
    const hidden = new AbortController();
    addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    const news = await ask(`news/${isReachable ? version : 0}`, undefined, hidden.signal).catch(() => null);
    if (hidden.signal.aborted) continue;
    hidden.abort();
    isReachable = news !== null;
    showState();
    if (!news) await pause();
    version = news?.version ?? version;
    for (const [topic, handle] of Object.entries(handlers)) {
      if (news && topic in news.posts) handle(/** @type {never} */ (news.posts[topic]));
    }
  }
}
