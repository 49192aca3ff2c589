// Shows the HTML that Python renders, and reports what the user does to elements with a
// data-action. One action is in flight at a time, so dragging never queues up stale work.

function morph(parent, wanted, settled) {
  const fresh = [...wanted.childNodes];
  fresh.forEach((next, index) => {
    const node = parent.childNodes[index];
    if (!node) return parent.append(next);
    if (node.nodeName !== next.nodeName || node.dataset?.key !== next.dataset?.key) {
      return node.replaceWith(next);
    }
    if (node.nodeType !== Node.ELEMENT_NODE) {
      if (node.data !== next.data) node.data = next.data;
      return;
    }
    for (const name of node.getAttributeNames()) {
      if (name !== "open" && !next.hasAttribute(name)) node.removeAttribute(name);
    }
    for (const { name, value } of next.attributes) {
      if (name !== "open" && node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    const value = next.value;
    morph(node, next, settled);
    const typing = node === document.activeElement && node.type === "search";
    if (settled && !typing && node.matches("input[data-action], select")) node.value = value;
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

function render({ model, el }) {
  const root = document.createElement("div");
  root.className = "ek ek-live mathjax_ignore tex2jax_ignore";
  root.tabIndex = 0;
  root.dataset.lmSuppressShortcuts = "true"; // keeps JupyterLab's own shortcuts out
  el.append(root);
  let queue = [];

  function send() {
    root.setAttribute("aria-busy", queue.length > 0);
    if (queue.length) model.send(queue[0]);
  }

  function act(control) {
    const message = {
      action: control.dataset.action,
      value: control.dataset.value ?? control.value,
      shown: root.querySelector("[data-shown]")?.dataset.shown,
      note: root.querySelector("[data-note]")?.value,
    };
    if (control.matches("input") && queue.length > 1 && queue.at(-1).action === message.action) {
      queue.pop();
    }
    queue.push(message);
    if (queue.length === 1) send();
  }

  function show() {
    const page = document.createElement("template");
    page.innerHTML = model.get("page").html;
    const focused = root.contains(document.activeElement);
    queue.shift();
    morph(root, page.content, queue.length === 0);
    const active = document.activeElement;
    if (focused && (!root.contains(active) || active.disabled)) root.focus({ preventScroll: true });
    send();
  }

  root.addEventListener("click", ({ target }) => {
    const control = target.closest("button[data-action], tr[data-action]");
    if (control) act(control);
  });
  root.addEventListener("input", ({ target }) => {
    if (target.dataset.action && target.type !== "number") act(target);
  });
  root.addEventListener("change", ({ target }) => {
    if (target.type === "number" && target.value) act(target);
  });
  root.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (target.matches("[data-note]") && (key === "Enter" || key === "Escape")) {
      root.focus({ preventScroll: true });
    } else if (target.matches("tr[data-action]") && key === "Enter") {
      act(target);
    } else {
      const control = root.querySelector(`[data-shortcut="${CSS.escape(key.toLowerCase())}"]`);
      if (!control || target.matches("input, select")) return;
      if (control.matches("input")) control.focus();
      else if (!event.repeat) control.click();
    }
    event.preventDefault();
    event.stopPropagation();
  });
  model.on("change:page", show);
  show();
  return () => model.off("change:page", show);
}

export default { render };
