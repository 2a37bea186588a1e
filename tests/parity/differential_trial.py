"""A case with both sides' answers, and the ways to take a cause out of their disagreement."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from compare import Record
from differential_cases import Case
from differential_numbers import Numbers, paired
from differential_sides import FIT, Answers, R, disagreement, disagreements, own_answers


@dataclass(frozen=True, eq=False)
class Trial:
    """Our answers are always those to the case as it was generated. Only R is asked again."""

    case: Case
    mine: Answers
    theirs: Answers
    r: R
    settled: frozenset[str] = frozenset()  # the checks that have agreed
    before: str = ""  # R code to run around each of its fits
    after: str = ""
    cuts: tuple[tuple[str, Any], ...] = ()  # made in our text, and so in each of R's

    @cached_property
    def problems(self) -> dict[str, str]:
        unsettled = {c: a for c, a in self.mine.items() if c not in self.settled}
        return disagreements(unsettled, self.theirs)

    @property
    def model(self):
        return self.mine[FIT]["model"]

    def settling(self, checks: Iterable[str]) -> Trial:
        return replace(self, settled=self.settled | set(checks))

    def banked(self) -> Trial:
        """With what agrees now kept from later reasons."""
        answered = self.mine.keys() & self.theirs.keys() - {FIT}  # a later fit of R's may fail
        return self.settling(answered - self.problems.keys())

    def ask(self, before: str = "", after: str = "", **changes) -> Answers:
        """R's answers to a changed case."""
        case = replace(self.case, **changes)
        answers = self.r.answers(case, f"{self.before}\n{before}", f"{self.after}\n{after}")
        for pattern, kept in self.cuts:
            answers = _cut(answers, pattern, kept)
        return answers

    def holds(self, claim: str) -> bool:
        """Whether R finds a claim about its own fit true."""
        answers = self.ask(after=f"holds <- {claim}", checks=["check(holds)"])
        return answers.get("check(holds)", {}).get("columns") == [[True]]

    def given(self, **arguments: object) -> dict[str, str]:
        return self.case.arguments | {name: repr(value) for name, value in arguments.items()}

    def amending(self, before: str = "", after: str = "") -> Trial:
        """With R's fit mended by this code from now on."""
        t = replace(self, before=f"{self.before}\n{before}", after=f"{self.after}\n{after}")
        return replace(t, theirs=t.ask())

    def restated(self, **changes) -> Trial:
        """With R given an equivalent case. We refit only for later reasons to inspect the model."""
        case = replace(self.case, **changes)
        refit = {c: a for c, a in own_answers(case).items() if c in self.settled | {FIT}}
        mine = self.mine | refit if "model" in refit[FIT] else self.mine
        return replace(self, case=case, mine=mine, theirs=self.ask(**changes))

    def on_rows(self, **changes) -> Trial:
        """Restated without rows that count for nothing. They leave our answers for each row too."""
        fewer, mine = own_answers(replace(self.case, **changes)), dict(self.mine)
        for check in filter(
            re.compile(r"(fitted|resid|predict)\(m\)").search, mine.keys() - self.settled
        ):
            if "columns" in mine[check] and "columns" in fewer.get(check, {}):
                labels, theirs = fewer[check]["rownames"], self.theirs.get(check, {})
                own = _rows(mine[check], labels)
                # If the fits agree on the rows that count, the others have no reason to differ,
                # but in a tree, where R lets them move a cut.
                has_same_rows = theirs.get("rownames") == mine[check]["rownames"]
                is_tree = self.case.model == "rpart"
                if is_tree or not has_same_rows or disagreement(own, _rows(theirs, labels)):
                    mine[check] = own
        t = replace(self, mine=mine).restated(**changes)
        return t.cutting(r"\n? *\(\d+ observations? deleted.*").cutting(r"^n= ?(\d+)\s*", r"n=\1\n")

    def matching(self, others: Iterable[Answers]) -> Trial:
        """Settles each answer of ours that is among these other answers of R's."""
        t = self
        for answers in others:
            t = t.excusing(lambda c, a=answers: c in a and not disagreement(self.mine[c], a[c]))
            if not t.problems:
                break
        return t

    def forgiving(self, pattern: str, is_forgiven: Callable[[Numbers], Any]) -> Trial:
        """Settles the checks that match, if each number agrees or is forgiven, and the words agree."""

        def agrees(check: str) -> bool:
            numbers = paired(self.mine[check], self.theirs[check])
            with np.errstate(all="ignore"):
                return numbers is not None and np.all(numbers.are_close() | is_forgiven(numbers))

        return self.excusing(lambda check: re.search(pattern, check) and agrees(check))

    def forgiving_part(self, pattern: str, is_forgiven: Callable[[Numbers], Any]) -> Trial:
        """Cuts a part of the printed text, where each of its numbers agrees or is forgiven."""
        mine, theirs = dict(self.mine), dict(self.theirs)
        for check in self.problems:
            parts = [re.search(pattern, side[check].get("text", "")) for side in (mine, theirs)]
            numbers = all(parts) and paired(*({"text": part[0], "tol": 0} for part in parts))
            if numbers and np.all(numbers.are_close() | is_forgiven(numbers)):
                for side, part in zip((mine, theirs), parts, strict=True):
                    side[check] = side[check] | {"text": part.string.replace(part[0], "")}
        return replace(self, mine=mine, theirs=theirs)

    def within_spread(self, others: list[Answers], factor: float, pattern: str = "") -> Trial:
        """Forgives each number `factor` times as much as that number moves among R's answers."""
        t, plain = self, self.ask()
        for check in filter(re.compile(pattern).search, self.problems):
            theirs = self.theirs[check]
            if check not in plain or disagreement(plain[check], theirs):
                continue  # an earlier reason got a better answer than the one that moves
            pairs = filter(None, (paired(a[check], theirs) for a in others if check in a))
            moves = [np.nan_to_num(pair.gaps, nan=0) for pair in pairs]
            if not moves:
                continue
            reach = factor * np.max(moves, axis=0)
            t = t.forgiving(re.escape(check), lambda n, reach=reach: n.gaps - n.slack <= reach)
        return t

    def masking(self, checks: list[str], rows: Any) -> Trial:
        """Without those rows of the values that `checks` gave."""

        def blanked(record: Record) -> Record:
            columns = [
                [None if i in rows else v for i, v in enumerate(c)] for c in record["columns"]
            ]
            return record | {"columns": columns}

        def mask(answers: Answers) -> Answers:
            return answers | {
                c: blanked(answers[c]) for c in checks if "columns" in answers.get(c, {})
            }

        return replace(self, mine=mask(self.mine), theirs=mask(self.theirs))

    def loosening(self, pattern: str, tol: float) -> Trial:
        """With that tolerance for the checks that match."""
        looser = {c: a | {"tol": tol} for c, a in self.theirs.items() if re.search(pattern, c)}
        return replace(self, theirs=self.theirs | looser)

    def without(self, pattern: str) -> Trial:
        return self.excusing(lambda check: re.search(pattern, check))

    def excusing(self, is_excused: Callable[[str], object]) -> Trial:
        return self.settling(filter(is_excused, self.problems))

    def cutting(self, pattern: str, kept: Any = "") -> Trial:
        """With the printed text that matches replaced, as by `re.sub`."""
        mine, theirs = (_cut(side, pattern, kept) for side in (self.mine, self.theirs))
        return replace(self, mine=mine, theirs=theirs, cuts=(*self.cuts, (pattern, kept)))


def _cut(answers: Answers, pattern: str, kept: Any) -> Answers:
    return {
        check: a | {"text": re.sub(pattern, kept, a["text"], flags=re.M)} if "text" in a else a
        for check, a in answers.items()
    }


def _rows(record: Record, labels: list[str]) -> Record:
    kept = [i for i, label in enumerate(record["rownames"]) if label in labels]
    columns = [[column[i] for i in kept] for column in record["columns"]]
    return record | {"columns": columns, "rownames": [record["rownames"][i] for i in kept]}
