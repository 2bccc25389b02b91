// Talking to the server, and finding it again when it has been restarted.

import {tell} from "./dom.js";

class Unreachable extends Error {}

// Sends "lost" and "found", and "restarted" when the server turns out to be a new run.
export const connection = new EventTarget();
let key, isLost = false;

function setLost(now) {
  if (isLost === now) return;
  isLost = now;
  connection.dispatchEvent(new Event(now ? "lost" : "found"));
}

// A new run has a new token, which follows from the key and the run's nonce. See address.py.
async function renewToken() {
  const bytes = (text) => new TextEncoder().encode(text), nonce = await (await fetch("/nonce")).json();
  const secret = await crypto.subtle.importKey("raw", bytes(key), {name: "HMAC", hash: "SHA-256"}, false, ["sign"]);
  const digest = await crypto.subtle.sign("HMAC", secret, bytes(`${location.port || 80} ${nonce}`));
  const token = [...new Uint8Array(digest, 0, 20)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  history.replaceState(null, "", `/${token}/${location.hash}`);
}

async function call(path, options, read) {
  let response, body;
  try {
    response = await fetch(path, options);
    if (response.status === 403 && key) {
      await renewToken();
      response = await fetch(path, options);
      if (response.status !== 403) connection.dispatchEvent(new Event("restarted"));
    }
    body = response.ok ? await read(response) : await response.json();
  } catch (error) {
    if (error.name === "AbortError") throw error;
    if (error.name === "TimeoutError") throw new Error("The server is not answering.");
  }
  setLost(body === undefined || response.status === 403);
  if (isLost) throw new Unreachable("The server is not running. Run the same `bestframe review` command again.");
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const json = (path, options) => call(path, options, (response) => response.json());
export const image = (path, options) => call(path, options, async (response) => ({headers: response.headers, blob: await response.blob()}));

export async function openSession() {
  const session = await json("session");
  key = session.key;
  return session;
}

// That the server is gone has a notice of its own.
export const complain = (error) => error instanceof Unreachable || tell(error.message, true);

// Runs `work` for the latest value only, one at a time, so that requests never pile up.
export function latestOnly(work) {
  let next, busy = false;
  return async (value) => {
    next = {value};
    if (busy) return;
    for (busy = true; next; ) {
      const now = next;
      next = null;
      await work(now.value).catch(complain);
    }
    busy = false;
  };
}
