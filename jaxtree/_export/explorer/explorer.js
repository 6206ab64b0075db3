// The explorer. `records.py` writes its data. Users' text enters the page as text nodes only.
(() => {
  "use strict";

  // At the start, the top levels are opened while the tree stays within this many lines.
  const FIRST_LINES = 17;
  // Branches of one split, and leaves in the list: so many at first, and so many more at a click.
  const FIRST_ITEMS = 12,
    MORE_ITEMS = 100;

  const count = new Intl.NumberFormat("en-US").format;
  const plural = (n, one, many) => `${count(n)} ${n === 1 ? one : many}`;

  /** As `formatting.percent`: only all reads 100%, only none 0%, and a tie rounds to even. */
  function percent(share) {
    if (share === 0 || share === 1) return `${100 * share}%`;
    const x = 100 * Math.min(Math.max(share, 0.001), 0.999);
    return `${(x % 1 === 0.25 ? x - 0.05 : x).toFixed(1)}%`;
  }

  function named(fields, values) {
    const object = {};
    for (let i = 0; i < fields.length; i++) object[fields[i]] = values[i];
    return object;
  }

  /** An element. An attribute that is a function listens, and null is left out anywhere. */
  function el(tag, attributes, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "function") element.addEventListener(name, value);
      else if (value !== null) element.setAttribute(name, value);
    }
    return fill(element, children);
  }

  function fill(element, children) {
    element.replaceChildren();
    for (const child of children.flat(2)) if (child !== null) element.append(child);
    return element;
  }

  /** The records as linked nodes, in the order of their numbers. */
  function readNodes(header, records) {
    const nodes = records.map((record) => named(header.fields, record));
    nodes.sort((a, b) => a.node - b.node);
    const byNumber = new Map(nodes.map((node) => [node.node, node]));
    for (const node of nodes) {
      const up = byNumber.get(node.parent);
      node.classes = node.classes.map((share) => named(header.share_fields, share));
      node.up = up;
      node.children = [];
      node.depth = up ? up.depth + 1 : 0;
      up?.children.push(node);
    }
    return nodes;
  }

  function pathTo(node) {
    const path = [];
    for (; node; node = node.up) path.push(node);
    return path.reverse();
  }

  /** One condition for each column, in the order that the tree first tests them. */
  function conditions(header, node) {
    const byColumn = new Map(header.above);
    for (const step of pathTo(node).slice(1))
      byColumn.set(step.up.feature, step.merged || step.branch);
    return [...byColumn.values()];
  }

  function rule(header, node) {
    const all = conditions(header, node);
    const enclosed = (text) =>
      all.length > 1 && / or (missing|unseen)$/.test(text) ? `(${text})` : text;
    return all.map(enclosed).join(" and ") || "all rows";
  }

  const swatch = (header, code) => el("i", { class: "swatch", style: paint(header, code) });
  const paint = (header, code) => `background: ${header.colours[code] ?? "#8888"}`;

  /** A function from a node to its bar: class shares, or the mean's place among all means. */
  function bars(header, nodes) {
    const least = nodes.reduce((x, node) => Math.min(x, node.value), Infinity) / 2;
    const span = nodes.reduce((x, node) => Math.max(x, node.value), -Infinity) / 2 - least;
    const parts = (node) => {
      if (header.task === "regression")
        return [{ code: 0, share: span ? (node.value / 2 - least) / span : 1 }];
      if (header.class_label !== null) return node.classes.slice(0, 1);
      return [...node.classes].sort((a, b) => a.code - b.code);
    };
    const part = ({ code, share }) =>
      el("i", { style: `${paint(header, code)}; width: ${100 * share}%` });
    return (node) =>
      header.task === "outputs" ? null : el("span", { class: "bar" }, parts(node).map(part));
  }

  /** The figures beside a node, in the tree and in the list: each has a text and a key to sort by. */
  function figures(header, top) {
    const amount = (title, text) => ({
      title,
      text,
      key: (node) => parseFloat(text(node).replaceAll(",", "")),
    });
    const all = [{ title: "Rows", text: (node) => count(node.n_rows), key: (node) => node.n_rows }];
    if (header.gains) {
      all.push(amount(header.impurity, (node) => node.impurity));
      all.push({ ...amount("Gain", (node) => node.gain), ofSplits: true });
    }
    if (top.held_rows !== null) {
      const share = (node) => (node.held_rows ? percent(node.classes[0].held_share) : "");
      const [title, text] =
        header.task === "regression"
          ? ["mean", (node) => node.held_means[0] ?? ""]
          : [header.class_label ?? "share", share];
      all.push(
        amount(`Held-out ${title}`, text),
        amount("Held-out rows", (node) => count(node.held_rows)),
      );
    }
    return all;
  }

  /** The tree as an outline, with the roles and keys of a tree view. */
  function outline(app) {
    const { header, top } = app;
    const lines = el("div", {
      class: "lines",
      role: "tree",
      "aria-label": "Nodes",
      keydown: onKey,
    });
    // No figure is much longer than the top's.
    const widths = app.figures.map(({ text }) => `--digits: ${text(top).length + 1}`);
    const titles = el(
      "div",
      { class: "line titles", "aria-hidden": true },
      el("span", { class: "branch" }, "Branch"),
      el("span", { class: "prediction" }, app.predictionTitle),
      app.figures.map(({ title }, i) => el("span", { class: "figure", style: widths[i] }, title)),
    );
    const element = el(
      "div",
      { class: "outline", style: `--figures: ${widths.length}` },
      titles,
      lines,
    );
    // What is on show, in order: nodes, and `{ rest: node }` for a split's other branches.
    let items = [],
      current;

    function branches(node, path) {
      const shown = node.children.filter((child, i) => i < node.limit || path.has(child));
      return shown.length < node.n_branches
        ? [...shown, { rest: node, n: node.n_branches - shown.length }]
        : shown;
    }

    function draw() {
      const path = new Set(pathTo(app.chosen)),
        pending = [top],
        hadFocus = lines.matches(":focus-within");
      for (items = []; pending.length;) {
        const item = pending.pop();
        items.push(item);
        if (item.open) pending.push(...branches(item, path).reverse());
      }
      lines.style.setProperty(
        "--deepest",
        items.reduce((x, item) => Math.max(x, item.depth ?? 0), 1),
      );
      fill(
        lines,
        items.map((item) => (item.line = item.rest ? restLine(item) : line(item, path))),
      );
      current = app.chosen.line;
      if (hadFocus) focus(current);
    }

    function line(node, path) {
      const classes = `line${path.has(node) ? " on-path" : ""}${node.feature === app.column ? " found" : ""}`;
      const click = (event) =>
        app.choose(node, node === app.chosen || event.target.matches(".twist") ? !node.open : true);
      return el(
        "div",
        {
          class: classes,
          role: "treeitem",
          "data-node": node.node,
          style: `--depth: ${node.depth}`,
          "aria-level": node.depth + 1,
          "aria-expanded": node.n_branches ? !!node.open : null,
          "aria-selected": node === app.chosen,
          tabindex: node === app.chosen ? 0 : -1,
          click,
        },
        el(
          "span",
          { class: "branch" },
          el("i", { class: "indent" }),
          el("i", { class: "twist" }),
          el(
            "span",
            {},
            node.up ? node.branch : rule(header, node),
            " ",
            el(
              "small",
              {},
              `#${node.node}`,
              node.n_branches && !node.open ? `, ${count(node.n_leaves)} leaves` : null,
            ),
          ),
        ),
        el("span", { class: "prediction" }, app.bar(node), node.prediction),
        app.figures.map(({ title, text }, i) =>
          el("span", { class: "figure", style: widths[i], "data-title": title }, text(node)),
        ),
      );
    }

    function restLine({ rest, n }) {
      const isCut = rest.limit >= rest.children.length,
        others = plural(n, "branch", "branches");
      const click = () => {
        if (isCut) return;
        const next = rest.children[rest.limit];
        rest.limit += MORE_ITEMS;
        app.choose(next);
      };
      const text = isCut ? `Cut here: ${others}` : `Show more: ${others} to go`;
      return el(
        "div",
        {
          class: `line rest${isCut ? " cut" : ""}`,
          role: "treeitem",
          "aria-level": rest.depth + 2,
          style: `--depth: ${rest.depth + 1}`,
          tabindex: -1,
          click,
        },
        el(
          "span",
          { class: "branch" },
          el("i", { class: "indent" }),
          el("i", { class: "twist" }),
          el("span", {}, text),
        ),
        el("span", { class: "prediction" }, isCut ? `see to_html(node=${rest.node})` : null),
        widths.map((style) => el("span", { class: "figure", style })),
      );
    }

    function focus(line) {
      (current = line).focus({ preventScroll: true });
    }

    function onKey(event) {
      const at = items.findIndex((item) => item.line === event.target),
        item = items[at];
      if (!item || event.altKey || event.ctrlKey || event.metaKey) return;
      const go = (to) => to && (to.rest ? focus(to.line) : app.choose(to));
      const toggle = () => (item.rest ? item.line.click() : app.choose(item, !item.open));
      const action = {
        ArrowDown: () => go(items[at + 1]),
        ArrowUp: () => go(items[at - 1]),
        ArrowRight: () => (item.open ? go(items[at + 1]) : toggle()),
        ArrowLeft: () => (item.open ? toggle() : go(item.rest ?? item.up)),
        Home: () => go(top),
        End: () => go(items.at(-1)),
        Enter: toggle,
        " ": toggle,
      }[event.key];
      if (!action) return;
      event.preventDefault();
      action();
      current.scrollIntoView({ block: "nearest" });
    }

    return { element, draw };
  }

  /** The chosen node: its whole rule, and its figures. */
  function details(app) {
    const { header } = app,
      element = el("section", { class: "details", "aria-label": "The chosen node" });

    function table(node) {
      const isHeld = node.held_rows !== null,
        [heldMean = "", heldError = ""] = node.held_means;
      const row = (title, training, held = "") =>
        el(
          "tr",
          {},
          el("th", { scope: "row" }, title),
          el("td", {}, training),
          isHeld ? el("td", {}, held) : null,
        );
      const classRow = ({ code, label, n_rows, share, held_share }) => {
        const plain = percent(n_rows / node.n_rows),
          own = percent(share);
        const remark = `${count(n_rows)}${own === plain ? "" : `, or ${plain} of rows`}`;
        return row(
          [swatch(header, code), label],
          [el("small", {}, `(${remark}) `), own],
          held_share === null ? "" : percent(held_share),
        );
      };
      const others = node.n_rows - node.classes.reduce((sum, share) => sum + share.n_rows, 0);
      const rows = [
        row("Rows", count(node.n_rows), isHeld ? count(node.held_rows) : ""),
        ...node.classes.map(classRow),
      ];
      if (header.task === "classes" && others)
        rows.push(row("Rows of other classes", count(others)));
      if (header.task === "regression") {
        const isMean = header.centre === "mean";
        rows.push(row(header.target, node.prediction, isMean ? heldMean : ""));
        if (isHeld && !isMean) rows.push(row("Mean", "", heldMean));
        if (isHeld) rows.push(row("Mean absolute error", "", heldError));
      }
      rows.push(
        row(`Impurity (${header.impurity})`, node.impurity),
        node.gain ? row("Gain", node.gain) : null,
      );
      const titles = el(
        "tr",
        {},
        el("td", {}),
        el("th", {}, "Training"),
        isHeld ? el("th", {}, "Held out") : null,
      );
      return el("table", {}, el("thead", {}, titles), el("tbody", {}, rows));
    }

    function draw() {
      const node = app.chosen,
        all = conditions(header, node);
      const kind = node.n_branches
        ? `splits on ${node.column}, ${count(node.n_leaves)} leaves`
        : "a leaf";
      const step = (word, text) => el("li", {}, el("small", {}, word), el("span", {}, text));
      fill(element, [
        el("h3", {}, `Node ${node.node} `, el("small", {}, kind)),
        el(
          "ul",
          { class: "rule" },
          all.length ? all.map((text, i) => step(i ? "and" : "if", text)) : step("for", "all rows"),
          step(all.length ? "then" : "", el("b", {}, node.prediction)),
        ),
        table(node),
        node.stop ? el("p", {}, `Rows stop here if ${node.stop}.`) : null,
      ]);
    }

    return { element, draw };
  }

  /** The leaves in a table that sorts by any column. */
  function leafList(app) {
    const { header } = app,
      leaves = app.nodes.filter((node) => !node.n_branches);
    const byClass = header.task === "classes" && header.class_label === null;
    const link = (node) =>
      el("button", { "aria-label": `Go to node ${node.node}` }, `${node.node}`);
    const columns = [
      { title: "Node", text: link, key: (node) => node.node, first: 1 },
      {
        title: "Rule",
        text: (node) => rule(header, node),
        key: (node) => node.depth,
        first: 1,
        class: "words",
      },
      {
        title: app.predictionTitle,
        text: (node) => [app.bar(node), node.prediction],
        class: "prediction",
        key: (node) => node.value + (byClass ? 2 * node.classes[0].code : 0),
      },
      ...app.figures.filter((figure) => !figure.ofSplits),
    ];
    const titles = columns.map((column) =>
      el(
        "th",
        { class: column.class ?? null },
        el("button", { click: () => sort(column) }, column.title),
      ),
    );
    const body = el("tbody", {});
    const more = el("button", { class: "more", click: () => draw(limit + MORE_ITEMS) });
    let sorted, direction, limit;

    function sort(column) {
      direction = column === sorted ? -direction : (column.first ?? -1);
      sorted = column;
      titles.forEach(
        (title, i) =>
          (title.ariaSort =
            columns[i] !== column ? null : direction > 0 ? "ascending" : "descending"),
      );
      // A leaf without the figure comes last either way.
      const keys = new Map(leaves.map((node) => [node, direction * column.key(node)]));
      const key = (node) => (Number.isNaN(keys.get(node)) ? Infinity : keys.get(node));
      leaves.sort((a, b) => key(a) - key(b) || b.n_rows - a.n_rows || a.node - b.node);
      draw(FIRST_ITEMS);
    }

    function draw(n) {
      limit = n;
      const cell = (node, column) =>
        el("td", { class: column.class ?? null, "data-title": column.title }, column.text(node));
      const row = (node) =>
        el(
          "tr",
          { click: () => app.reveal(node).focus() },
          columns.map((column) => cell(node, column)),
        );
      fill(body, leaves.slice(0, limit).map(row));
      more.hidden = limit >= leaves.length;
      more.textContent = `Show more: ${count(leaves.length - limit)} to go`;
    }

    sort(columns[header.class_label === null ? 3 : 2]);
    const all = app.top.n_leaves,
      part = leaves.length < all ? `${count(leaves.length)} of ` : "";
    return el(
      "details",
      { class: "leaves", open: app.isAlone ? "" : null },
      el("summary", {}, `Leaves (${part}${count(all)})`),
      el("table", {}, el("thead", {}, el("tr", {}, titles)), body),
      more,
    );
  }

  /** Going to a node by its number, and through the splits on a column. */
  function tools(app) {
    const { nodes, top } = app,
      status = el("span", { role: "status" }),
      splits = new Map();
    for (const node of nodes
      .filter((node) => node.n_branches)
      .sort((a, b) => b.n_rows - a.n_rows)) {
      if (!splits.has(node.feature)) splits.set(node.feature, []);
      splits.get(node.feature).push(node);
    }

    function jump(event) {
      if (event.key !== "Enter") return;
      const number = /^\s*#?(\d+)\s*$/.exec(event.target.value.replaceAll(",", ""))?.[1] ?? NaN;
      const nearest = nodes.findLast((node) => node.node <= number && number <= node.last);
      if (nearest) app.reveal(nearest, nearest.node < number || undefined).focus();
      event.preventDefault();
      if (!nearest) status.textContent = `The nodes here are ${top.node} to ${top.last}.`;
      else
        status.textContent =
          nearest.node < number
            ? `Node ${number} was cut; it lies below node ${nearest.node}.`
            : "";
    }

    let at = 0;
    function step(to) {
      const found = splits.get(app.column);
      for (const button of steps) button.disabled = !found;
      if (found) at = (to + found.length) % found.length;
      status.textContent = found
        ? `Split ${count(at + 1)} of ${count(found.length)}, the largest first`
        : "";
      app.reveal(found ? found[at] : app.chosen);
    }

    const steps = [
      ["Previous", -1],
      ["Next", 1],
    ].map(([title, by]) => el("button", { disabled: "", click: () => step(at + by) }, title));
    const options = [...splits]
      .sort(([, [a]], [, [b]]) => a.column.localeCompare(b.column, "en", { numeric: true }))
      .map(([feature, found]) =>
        el("option", { value: feature }, `${found[0].column} (${count(found.length)})`),
      );
    const change = (event) => {
      app.column = parseInt(event.target.value);
      step(0);
    };
    const reset = () => {
      openTop(nodes);
      app.reveal(top);
    };
    return el(
      "div",
      { class: "tools" },
      el("label", {}, "Go to node ", el("input", { size: 6, enterkeyhint: "go", keydown: jump })),
      el(
        "label",
        {},
        "Splits on ",
        el("select", { change }, el("option", { value: "" }, "a column"), options),
      ),
      steps,
      el("button", { click: reset }, "Back to the top"),
      status,
    );
  }

  function heading({ header, nodes, top }) {
    const depth = nodes.reduce((x, node) => Math.max(x, node.depth), 0),
      all = top.last - top.node + 1;
    const facts = [
      plural(top.n_leaves, "leaf", "leaves"),
      plural(top.n_rows, "training row", "training rows"),
    ];
    if (nodes.length === all) facts.splice(1, 0, `depth ${depth}`);
    if (top.held_rows !== null) facts.push(`${count(top.held_rows)} held out`);
    const legend = header.legend.filter(
      ([, label]) => header.task === "classes" && (header.class_label ?? label) === label,
    );
    const cut =
      `Cut to keep the notebook small: the ${count(nodes.length)} largest of ${count(all)} nodes. ` +
      "A file written from to_html() has all.";
    return el(
      "header",
      {},
      el("h2", {}, header.title),
      el(
        "p",
        {},
        el("span", {}, facts.join(", ")),
        legend.map(([code, label]) => el("span", {}, swatch(header, code), label)),
      ),
      nodes.length < all ? el("p", { class: "cut" }, cut) : null,
    );
  }

  function openTop(nodes) {
    let lines = 1;
    for (const node of [...nodes].sort((a, b) => a.depth - b.depth || b.n_rows - a.n_rows)) {
      const added = Math.min(node.n_branches, FIRST_ITEMS + 1);
      node.limit = FIRST_ITEMS;
      node.open = added > 0 && (!node.up || (node.up.open && lines + added <= FIRST_LINES));
      if (node.open) lines += added;
    }
  }

  function start(host, [css, header, ...records]) {
    const nodes = readNodes(header, records),
      top = nodes[0];
    const app = {
      header,
      nodes,
      top,
      chosen: top,
      column: NaN,
      isAlone: host.parentNode === document.body,
      bar: bars(header, nodes),
      figures: figures(header, top),
      predictionTitle:
        header.task === "regression"
          ? header.target
          : header.class_label === null
            ? "Prediction"
            : "Share",
      choose(node, open = node.open) {
        app.chosen = node;
        node.open = open && node.n_branches > 0;
        for (const part of parts) part.draw();
      },
      reveal(node, open) {
        for (const above of pathTo(node.up)) above.open = true;
        app.choose(node, open);
        node.line.scrollIntoView({ block: "nearest" });
        return node.line;
      },
    };
    const parts = [outline(app), details(app)];
    openTop(nodes);
    // A notebook must not take these keys for its own commands.
    const explorer = el(
      "div",
      {
        class: app.isAlone ? "explorer alone" : "explorer",
        keydown: (event) => event.stopPropagation(),
      },
      heading(app),
      tools(app),
      el(
        "div",
        { class: "panes" },
        parts.map((part) => part.element),
      ),
      el("p", { class: "remarks" }, header.remarks),
      leafList(app),
    );
    const letters = nodes.reduce((x, node) => Math.max(x, node.prediction.length), 0);
    explorer.style.setProperty("--letters", letters);
    app.choose(top);
    // The shadow root keeps styles apart both ways, and hides the text that stood in.
    host.attachShadow({ mode: "open" }).append(el("style", {}, css), explorer);
  }

  // Notebooks run a copy of this script elsewhere, so it cannot look for its element beside itself.
  for (const data of document.querySelectorAll(
    '.jaxtree-explorer > script[type="application/json"]',
  )) {
    if (!data.parentNode.shadowRoot) start(data.parentNode, JSON.parse(data.textContent));
  }
})();
