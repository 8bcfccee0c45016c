// A widget with no view. While it lives, `ask` in kernel.js finds its model by name.

export default {
  initialize({ model }) {
    globalThis.minigradLinks ??= new Map();
    const links = globalThis.minigradLinks;
    const name = model.get("name");
    links.set(name, model);
    const unlink = () => links.delete(name);
    model.on("comm_live_update", unlink); // the kernel has been restarted
    return unlink;
  },
};
