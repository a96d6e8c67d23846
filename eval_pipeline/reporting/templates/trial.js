const PLACE = /(?:^|; |: )turn (\d+)(?:, call (\d+))?:/g;
const CASE_FACTS = ["known_failure", "description", "goal", "persona", "context", "setup", "stubs"];

const sorted = (_, value) =>
  value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
const same = (a, b) => JSON.stringify(a, sorted) === JSON.stringify(b, sorted);

function firstCallThatDiffers(a, b, part) {
  const [ours, theirs] = [a, b].map((turn) => turn.tool_calls.map(part));
  const at = (ours.length > theirs.length ? ours : theirs).findIndex((_, at) => !same(ours[at], theirs[at]));
  return at < 0 ? null : (side) => side.querySelectorAll(".call")[at] ?? side.querySelector(".no-calls");
}

// Wording differs between any two trials, and so often do results. What the agent did is looked at first.
const DIFFERENCES = [
  (a, b) => firstCallThatDiffers(a, b, (call) => [call.name, call.args, Boolean(call.error)]),
  (a, b) => !same(a.changes, b.changes) && ((side) => side.querySelector(".changes")),
  (a, b, failed) => failed && a.output !== b.output && ((side) => [...side.querySelectorAll(".reply")].at(-1)),
  (a, b) => firstCallThatDiffers(a, b, (call) => call.result),
  (a, b) => a.output !== b.output && ((side) => [...side.querySelectorAll(".reply")].at(-1)),
];

function flag(node, kind, words) {
  if (!node || node.classList.contains(kind)) return;
  node.classList.add(kind);
  node.dataset.flag = [words, node.dataset.flag].filter(Boolean).join(", ");
}

function markFirstDifference(failing, passing, sides, places) {
  for (const differ of DIFFERENCES) {
    for (const [at, turn] of failing.turns.slice(0, passing.turns.length).entries()) {
      const find = differ(turn, passing.turns[at], places.some((place) => place.turn === at));
      if (find) return sides[at].forEach((side) => flag(find(side), "differs", "first difference"));
    }
  }
}

const failedPlaces = (findings) =>
  Object.values(findings)
    .filter(({ status }) => status === "fail")
    .flatMap(({ reason }) => [...reason.matchAll(PLACE)])
    .map(([, turn, call]) => ({ turn: turn - 1, call: call && call - 1 }));

function gradeList(findings, unchecked) {
  const grades = Object.entries(findings).map(([name, { status, reason }]) =>
    element("li", `text ${status}`, `${name}: ${status.replace("_", " ")}${reason && `. ${reason}`}`),
  );
  const passed = grades.filter((grade) => grade.classList.contains("pass"));
  const others = grades.filter((grade) => !passed.includes(grade));
  return [
    element("ul", "", ...others, ...unchecked.map((key) => element("li", "error", `${key}: not checked`))),
    element("details", "", element("summary", "pass", `${passed.length} checks passed`), element("ul", "", ...passed)),
  ];
}

function caseFacts(written, transcript) {
  const facts = CASE_FACTS.filter((key) => key in written).map((key) => [key.replace("_", " "), written[key]]);
  if (Object.keys(transcript.context).length) facts.push(["from the environment", transcript.context]);
  return facts.map(([name, value]) => {
    const text = typeof value === "string" ? value : asJson(value);
    if (text.length > 2 * SHORT_RESULT) return element("details", "", element("summary", "", name), element("pre", "", pretty(value)));
    return element("p", "text", element("b", "", `${name}: `), text);
  });
}

// `beside` is a passing trial of the same case and its title, or null.
function trialDetail(written, [transcript, findings], unchecked, beside) {
  const places = failedPlaces(findings);
  const sides = transcript.turns.map((turn, at) => {
    if (!beside) return [actual(turn)];
    const other = beside.transcript.turns[at];
    const side = other ? actual(other, beside.title) : element("div", "", element("h3", "", beside.title), "It had ended.");
    if (other && other.input !== turn.input) side.firstChild.after(element("p", "text", `The user said: ${other.input}`));
    side.classList.add("beside");
    return [actual(turn, "This trial"), side];
  });
  const parts = conversation(written, transcript, (at) => sides[at]);
  const headings = parts.filter((part) => part.classList.contains("turn"));
  if (beside) markFirstDifference(transcript, beside.transcript, sides, places);
  for (const { turn, call } of places) {
    flag(headings[turn], "failed", "failed here");
    flag(sides[turn]?.[0].querySelectorAll(".call")[call], "failed", "failed here");
  }
  return [...gradeList(findings, unchecked), ...caseFacts(written, transcript), ...parts];
}
