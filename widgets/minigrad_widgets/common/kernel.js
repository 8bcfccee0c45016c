// Talking to Python: asking it questions, and following its updates.
//
// A widget's model can do that itself. But a widget does not survive saving, so views are shown
// as plain HTML, and reach the kernel through a widget that is never displayed: see link.js.

const SLOW = 2000; // milliseconds
const NO_KERNEL = "This needs the running notebook that made this view. Run the cell again.";

/** Resolves to Python's answer, or rejects with its error. `onslow(message)` tells of a delay. */
export function ask(model, question, onslow) {
  const channel = model.offline ? globalThis.minigradLinks?.get(model.get("link")) : model;
  if (!channel) return Promise.reject(new Error(NO_KERNEL));
  const id = Math.random(); // every view of a model receives every answer
  return new Promise((resolve, reject) => {
    const waiting = "Waiting for the kernel. If it was restarted, run the cell again.";
    const timer = setTimeout(() => onslow(waiting), SLOW);
    const listen = (reply) => {
      if (reply.id !== id) return;
      clearTimeout(timer);
      channel.off("msg:custom", listen);
      if ("error" in reply) reject(new Error(reply.error));
      else resolve(reply.answer);
    };
    channel.on("msg:custom", listen);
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

/** Give `receive` a live view's state, now and at every update. The result stops that. */
export function follow(model, receive) {
  const receiveState = () => receive(model.get("state"));
  model.on("msg:custom", receive);
  model.on("change:state", receiveState);
  receiveState();
  return () => {
    model.off("msg:custom", receive);
    model.off("change:state", receiveState);
  };
}
