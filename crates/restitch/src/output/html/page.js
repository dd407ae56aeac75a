"use strict";
const findings = [...document.querySelectorAll(".finding")];
const [words, kind, patch, unfold, shown] = ["words", "kind", "patch", "unfold", "shown"].map(
  (id) => document.getElementById(id),
);
const texts = findings.map((it) => `${it.id} ${it.firstElementChild.textContent}`.toLowerCase());

function filter() {
  const wanted = words.value.toLowerCase().split(/\s+/);
  const fits = (menu, value) => !menu.value || menu.value === value;
  findings.forEach((finding, index) => {
    finding.hidden = !(
      fits(kind, finding.dataset.kind) &&
      fits(patch, finding.dataset.patch) &&
      wanted.every((word) => texts[index].includes(word))
    );
  });
  shown.value = `${findings.filter((it) => !it.hidden).length} of ${findings.length}`;
}

function setFolds(open) {
  for (const finding of findings) finding.open = open;
  unfold.textContent = open ? "Fold all" : "Unfold all";
}

for (const control of [words, kind, patch]) control.addEventListener("input", filter);
unfold.addEventListener("click", () => setFolds(unfold.textContent === "Unfold all"));
setFolds(findings.every((it) => it.open));
findings.find((it) => `#${it.id}` === location.hash)?.setAttribute("open", "");
filter();
