let question = null;
let busy = false;
let resultsOpen = true;

async function ask(action, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api/${action}`, options).catch(() => {
    throw new Error("The page has lost its server. Run `eval-pipeline review` again: your labels are stored.");
  });
  const answer = await response.text().then(parseExactly).catch(() => ({ error: "The server failed. See its terminal." }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const complain = (error) => (byId("problem").textContent = error.message);

// One request at a time, however quickly labels come.
let stale = false;
let counting = null;
function countLabels() {
  stale = true;
  counting ??= (async () => {
    while (stale) {
      stale = false;
      const { outlook, lines, verdict } = await ask("progress");
      byId("outlook").textContent = outlook;
      byId("banner").className = verdict;
      byId("figures").replaceChildren(...lines.map((line) => element("li", "", line)));
    }
  })()
    .catch(complain)
    .finally(() => (counting = null));
}

const boxes = () => [...byId("questions").querySelectorAll("input")];
const marked = () => boxes().filter((box) => box.checked);

function showChoice() {
  byId("fail-what").textContent = marked().length ? `Fail ${marked().length} of ${boxes().length}` : "Fail all";
  byId("pass").disabled = marked().length > 0;
}

function questionBox({ check, name, text }, at) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox", value: check, onchange: showChoice });
  return element("label", "", box, " ", element("kbd", "", at + 1), " ", element("b", "", name), `: ${text}`);
}

function showResults() {
  for (const call of byId("reading").querySelectorAll("details.call")) call.open = resultsOpen;
}

function show(next) {
  question = next;
  byId("asking").hidden = !question;
  byId("note").value = "";
  if (!question) return byId("reading").replaceChildren(element("p", "", "No transcript is waiting for a label."));
  const title = element("p", "hint", `${question.case.id} (${question.case.category ?? "happy_path"})`);
  const given = Object.entries(question.briefing).map(([name, value]) =>
    element("details", "", element("summary", "", `The agent's ${name}`), element("pre", "", pretty(value))),
  );
  const goal = question.case.goal ? [element("p", "", `The user's goal: ${question.case.goal}`)] : [];
  byId("reading").replaceChildren(title, ...given, ...goal, ...conversation(question.case, question.transcript));
  byId("questions").replaceChildren(...question.questions.map(questionBox));
  showResults();
  showChoice();
  scrollTo(0, 0);
}

function showPrevious(caseId, said) {
  const word = (passed) => (passed ? "passed" : "failed");
  const differing = said.filter((each) => each.person !== each.judge);
  const lines = differing.map((each) =>
    element("li", "", `${each.name}: you ${word(each.person)} it, the judge ${word(each.judge)} it. ${each.reason}`),
  );
  const agreed = `You ${word(said.every((each) => each.person))} it, and the judge agrees.`;
  byId("previous").replaceChildren(element("h3", "", `Previous: ${caseId}`), lines.length ? element("ul", "", ...lines) : agreed);
}

// A key that comes while the last is unanswered is dropped, or it would label a transcript that nobody has seen.
async function act(step) {
  if (busy) return;
  busy = true;
  byId("problem").textContent = "";
  await step().catch(complain);
  busy = false;
  document.activeElement?.blur();
  countLabels();
}

const label = (failing) =>
  act(async () => {
    const failed = failing.map((box) => box.value);
    const answer = await ask("label", { subject: question.subject, failed, note: byId("note").value });
    showPrevious(question.case.id, answer.said);
    show(answer.question);
  });

byId("pass").onclick = () => question && label([]);
byId("fail").onclick = () => question && label(marked().length ? marked() : boxes());
byId("undo").onclick = () =>
  act(async () => {
    show((await ask("undo")).question);
    byId("previous").replaceChildren();
  });

const KEYS = {
  p: () => byId("pass").click(),
  f: () => byId("fail").click(),
  u: () => byId("undo").click(),
  n: () => byId("note").focus(),
  o: () => showResults((resultsOpen = !resultsOpen)),
};

document.onkeydown = (event) => {
  if (event.target === byId("note")) return ["Enter", "Escape"].includes(event.key) ? event.target.blur() : undefined;
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || byId("transcripts").hidden) return;
  const box = boxes()[event.key - 1];
  const action = KEYS[event.key.toLowerCase()] ?? (box && (() => box.click()));
  if (action) {
    event.preventDefault();
    action();
  }
};

function draftCard({ id, text, replay }) {
  const editor = Object.assign(element("textarea", ""), { value: text, spellcheck: false, ariaLabel: id });
  editor.rows = Math.min(30, text.split("\n").length + 1);
  const [approve, reject] = [element("button", "pass", "Approve"), element("button", "fail", "Reject")];
  const problem = element("p", "fail");
  const card = element("section", "", element("h2", "", `${id}: ${replay}`), editor, problem, approve, " ", reject);
  const choose = (action) => () =>
    ask(action, { id, text: editor.value }).then(
      ({ done }) => {
        card.replaceChildren(element("p", "", done));
        countDrafts();
      },
      (error) => (problem.textContent = error.message),
    );
  approve.onclick = choose("approve");
  reject.onclick = choose("reject");
  return card;
}

function countDrafts() {
  byId("show-drafts").textContent = `Draft cases (${byId("drafts").querySelectorAll("textarea").length})`;
}

function showTab(shown) {
  for (const tab of ["transcripts", "drafts"]) {
    byId(tab).hidden = tab !== shown;
    byId(`show-${tab}`).ariaPressed = tab === shown;
  }
}

byId("show-transcripts").onclick = () => showTab("transcripts");
byId("show-drafts").onclick = () => showTab("drafts");

await act(async () => {
  const [first, drafts] = await Promise.all([ask("next"), ask("drafts")]);
  show(first.question);
  const order = element("p", "hint", "Approving changes the suite, and `gate --resume` needs it as it was. So after labelling, resume first.");
  byId("drafts").replaceChildren(...(drafts.length ? [order, ...drafts.map(draftCard)] : ["No draft case is waiting."]));
  countDrafts();
  showTab(!question && drafts.length ? "drafts" : "transcripts");
});
