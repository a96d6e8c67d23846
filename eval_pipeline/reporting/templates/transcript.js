const MOST_CHANGES = 300;
const SHORT_RESULT = 200;
const byId = (id) => document.getElementById(id);

// An id of 19 digits is more than a number holds, so it keeps its own spelling.
const parseExactly = (text) =>
  JSON.parse(text, (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value,
  );

// Spaces and marks that look like an ordinary space, or like nothing, are spelled out.
const asJson = (value, indent) =>
  JSON.stringify(value, null, indent).replace(
    /[\u00a0\u00ad\u2000-\u200b\u2028-\u202f\u2060-\u2069\ufeff]/g,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
const pretty = (value) => (typeof value === "string" ? value : asJson(value, 1));

// Strings become text nodes, so nothing in a transcript is ever read as HTML.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function expected(expect) {
  const lines = Object.entries(expect ?? {}).map(([key, value]) => `${key}: ${asJson(value)}`);
  return element("div", "", element("h3", "", "Expected"), element("pre", "", lines.join("\n") || "Nothing stated."));
}

function changed({ changes }) {
  if (!changes) return [];
  const side = (change, key) => (key in change ? asJson(change[key]) : "(absent)");
  const lines = changes.slice(0, MOST_CHANGES).map((each) => `${each.path.join(".")}: ${side(each, "before")} → ${side(each, "after")}`);
  if (changes.length > MOST_CHANGES) lines.push(`and ${changes.length - MOST_CHANGES} more`);
  return [element("h3", "", "Changes of state"), element("pre", "changes", lines.join("\n") || "None.")];
}

function toolCall(call) {
  const name = `${call.nested && call.agent ? `${call.agent}: ` : ""}${call.name}`;
  const outcome = call.error ?? pretty(call.result);
  const summary = element("summary", "", element("code", "", `${name}(${asJson(call.args)})`));
  const node = element("details", call.error ? "call fail" : "call", summary, element("pre", "text", outcome));
  node.open = outcome.length <= SHORT_RESULT;
  return node;
}

function actual(turn, title = "Actual") {
  const calls = turn.tool_calls.map(toolCall);
  const none = element("p", "no-calls", turn.calls_observed ? "No tool calls." : "Tool calls could not be observed.");
  const said = [...turn.asides, turn.output || "(empty reply)"].map((text) => element("pre", "reply", text));
  if (turn.question != null) {
    const exchange = [element("pre", "reply", turn.question), element("p", "text", `The user answers: ${turn.answer}`)];
    calls.splice(turn.calls_before_answer, 0, ...exchange);
  }
  return element("div", "", element("h3", "", title), ...(calls.length ? calls : [none]), ...said, ...changed(turn));
}

// `sides` gives what stands beside the expectation of the turn at an index.
function conversation(written, transcript, sides = (at) => [actual(transcript.turns[at])]) {
  const single = transcript.turns.length === 1 && !written.turns;
  const parts = transcript.turns.flatMap((turn, at) => [
    element("h2", "turn", `Turn ${at + 1}: `, element("bdi", "text", turn.input)),
    element("div", "pair", expected(single ? written.expect : written.turns?.[at]?.expect), ...sides(at)),
  ]);
  return single || !written.expect ? parts : [...parts, element("h2", "", "Whole conversation"), expected(written.expect)];
}
