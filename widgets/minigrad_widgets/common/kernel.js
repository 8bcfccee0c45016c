// Talking to Python: asking it questions, and following its updates.
//
// A widget's model can do that itself. But a widget does not survive saving, so views are shown
// as plain HTML, and reach the kernel through a widget that is never displayed: see link.js.

const SLOW = 2000; // milliseconds
const SILENCE = 8000; // after which a live view's kernel, which sends every 2 s, is taken for gone
const RESTARTED = "comm_live_update"; // a model's event, in the front ends that tell of a restart
const NO_KERNEL = "This needs the running notebook that made this view. Run the cell again.";

/** Resolves to Python's answer, or rejects with its error. `onslow(message)` tells of a delay. */
export function ask(model, question, onslow) {
  const channel = model.offline ? globalThis.minigradLinks?.get(model.get("link")) : model;
  if (!channel) return Promise.reject(new Error(NO_KERNEL));
  const id = Math.random(); // every view of a model receives every answer
  return new Promise((resolve, reject) => {
    const waiting = "Waiting for the kernel. If it was restarted, run the cell again.";
    const timer = setTimeout(() => onslow(waiting), SLOW);
    const giveUp = () => listen({ id, error: NO_KERNEL });
    const listen = (reply) => {
      if (reply.id !== id) return;
      clearTimeout(timer);
      channel.off("msg:custom", listen);
      channel.off(RESTARTED, giveUp);
      if ("error" in reply) reject(new Error(reply.error));
      else resolve(reply.answer);
    };
    channel.on("msg:custom", listen);
    channel.on(RESTARTED, giveUp);
    channel.send({ id, question });
  });
}

/**
 * A slider fires faster than Python can answer. The result calls `handle(key, request)` one call at
 * a time, and keeps only the latest request for each key waiting.
 */
export function oneAtATime(handle) {
  const pending = new Map();
  let isBusy = false;
  return async (key, request) => {
    pending.set(key, request);
    if (isBusy) return;
    isBusy = true;
    for (const waiting of pending) {
      pending.delete(waiting[0]);
      await handle(...waiting);
    }
    isBusy = false;
  };
}

/**
 * Give `receive` a live view's state, now and at every update, until the result's `stop()`.
 * Its `isAlive` says whether the kernel is still there, and `changed` is called when that changes.
 */
export function follow(model, receive, changed = () => {}) {
  let timer;
  const connection = { isAlive: true, stop };
  const setAlive = (isAlive) => {
    clearTimeout(timer);
    if (isAlive && !model.offline) timer = setTimeout(() => setAlive(false), SILENCE);
    if (isAlive === connection.isAlive) return;
    connection.isAlive = isAlive;
    changed();
  };
  const hear = (update) => {
    setAlive(true);
    if (!update.heartbeat) receive(update);
  };
  const listeners = Object.entries({
    "msg:custom": hear,
    "change:state": () => hear(model.get("state")),
    [RESTARTED]: () => setAlive(false),
  });
  function stop() {
    clearTimeout(timer);
    for (const listener of listeners) model.off(...listener);
  }
  for (const listener of listeners) model.on(...listener);
  hear(model.get("state"));
  return connection;
}
