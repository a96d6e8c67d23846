const MOST_CHANGES = 300;
const byId = (id) => document.getElementById(id);
const pretty = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 1));

// Strings become text nodes, so nothing in a transcript is ever read as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function expected(expect) {
  const lines = Object.entries(expect ?? {}).map(([key, value]) => `${key}: ${JSON.stringify(value)}`);
  return element("div", "", element("h3", "", "Expected"), element("pre", "", lines.join("\n") || "Nothing stated."));
}

function changed({ changes }) {
  if (!changes) return [];
  const side = (change, key) => (key in change ? JSON.stringify(change[key]) : "(absent)");
  const lines = changes.slice(0, MOST_CHANGES).map((each) => `${each.path.join(".")}: ${side(each, "before")} → ${side(each, "after")}`);
  if (changes.length > MOST_CHANGES) lines.push(`and ${changes.length - MOST_CHANGES} more`);
  return [element("h3", "", "Changes of state"), element("pre", "changes", lines.join("\n") || "None.")];
}

function actual(turn) {
  const calls = turn.tool_calls.map((call) =>
    element(
      "details",
      call.error ? "call fail" : "call",
      element("summary", "", element("code", "", `${call.nested && call.agent ? `${call.agent}: ` : ""}${call.name}(${JSON.stringify(call.args)})`)),
      element("pre", "", call.error ?? pretty(call.result)),
    ),
  );
  const none = turn.calls_observed ? "No tool calls." : "Tool calls could not be observed.";
  const said = [...turn.asides, turn.output || "(empty reply)"].map((text) => element("pre", "reply", text));
  if (turn.question != null) {
    const exchange = [element("pre", "", turn.question), element("p", "", `The user answers: ${turn.answer}`)];
    calls.splice(turn.calls_before_answer, 0, ...exchange);
  }
  return element("div", "", element("h3", "", "Actual"), ...(calls.length ? calls : [none]), ...said, ...changed(turn));
}

function conversation(written, transcript) {
  const single = transcript.turns.length === 1 && !written.turns;
  const parts = transcript.turns.flatMap((turn, at) => [
    element("h2", "", `Turn ${at + 1}: ${turn.input}`),
    element("div", "pair", expected(single ? written.expect : written.turns?.[at]?.expect), actual(turn)),
  ]);
  return single || !written.expect ? parts : [...parts, element("h2", "", "Whole conversation"), expected(written.expect)];
}
