"""Why a tree may differ from R's. See differential_reasons.py."""

from __future__ import annotations

import json
import math
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from compare import NUMBER
from differential_general import unstable
from differential_sides import Answers, Trial, as_array

import rstylemodels
from rstylemodels._base.folds import shuffled_folds

SUMMARY = "prints(summary(m, cp=-2))"
CP_CHECKS = r"cptable|printcp"


class Node(NamedTuple):
    sons: str
    splits: list[tuple[str, float]]  # the split and then its competitors, with their improvements
    surrogates: list[tuple[str, float]]  # with their agreements


def read_nodes(summary: str) -> dict[int, Node]:
    parts = re.split(r"^Node number (\d+):", summary, flags=re.M)[1:]
    return {
        int(number): Node(
            "".join(re.findall(r"left son.*", text)), _rules(text, "improve"), _rules(text, "agree")
        )
        for number, text in zip(parts[::2], parts[1::2], strict=True)
    }


def _rules(text: str, score: str) -> list[tuple[str, float]]:
    found = re.findall(rf"^ +(.*?), +{score}=([^,]+),", text, flags=re.M)
    return [(" ".join(rule.split()), float(value)) for rule, value in found if float(value) > 1e-12]


def _score_alike(mine: list[tuple[str, float]], theirs: list[tuple[str, float]]) -> bool:
    return len(mine) == len(theirs) and all(
        math.isclose(a, b, rel_tol=2e-6) for (_, a), (_, b) in zip(mine, theirs, strict=True)
    )


def _one_apart(mine: str, theirs: str) -> bool:
    """Such rules can't tie with equal sons: they differ over a level that has no rows."""
    is_by_level = "splits as" in mine and len(mine) == len(theirs)
    return is_by_level and sum(a != b for a, b in zip(mine, theirs, strict=True)) == 1


def ties(mine: dict[int, Node], theirs: dict[int, Node], at: int = 1) -> dict[str, list[int]]:
    """How the branches from node `at` differ, and at which nodes.

    "path": rules that score alike send rows different ways, so nothing below compares.
    "listing": such rules are only listed differently. "score": the scores themselves differ.
    "close call": both sides chose the same of two splits that tie.
    """
    a, b = mine[at], theirs[at]
    if not _score_alike(a.splits, b.splits):
        return {"score": [at]}
    if not a.splits:
        return {"path": [at]} if a.sons != b.sons else {}  # R may split for a gain of 1e-17
    if a.splits[0][0] != b.splits[0][0]:
        is_score = a.sons == b.sons and _one_apart(a.splits[0][0], b.splits[0][0])
        return {"score" if is_score else "path": [at]}
    if not _score_alike(a.surrogates, b.surrogates):
        return {"score": [at]}
    if a.surrogates != b.surrogates:
        return {"path": [at]}
    if a.sons != b.sons:
        return {"score": [at]}
    found = {}
    if [rule for rule, _ in a.splits] != [rule for rule, _ in b.splits]:
        found["listing"] = [at]
    if len(a.splits) > 1 and a.splits[0][1] == a.splits[1][1]:
        found["close call"] = [at]
    for son in (2 * at, 2 * at + 1):
        found |= {k: found.get(k, []) + nodes for k, nodes in ties(mine, theirs, son).items()}
    return found


def empty_rows(t: Trial) -> Trial | None:
    words = re.findall(r"\w+", t.case.formula.partition("~")[2])
    is_empty = t.case.data.filter(items=set(words)).isna().all(axis=1)
    if "weights" not in t.case.arguments or not is_empty.any():
        return None
    return t.rerun(data=t.case.data[~is_empty])


def absent_classes(t: Trial) -> Trial | None:
    if t.model.method != "class":
        return None
    name = t.case.formula.split()[0]
    column, seen = t.case.data[name], int(t.model.target.y.max()) + 1
    if seen == len(column.cat.categories):
        return None
    return t.rerun(
        data=t.case.data.assign(**{name: column.cat.set_categories(column.cat.categories[:seen])})
    )


def second_surrogate(t: Trial) -> Trial | None:
    if t.model.control["maxsurrogate"] != 2:
        return None
    after = t.rerun(arguments=t.given(maxsurrogate=3))
    is_lost = len(after.problems) < len(t.problems) or "score" in _ties_in_full_tree(t, t.case.data)
    return after if is_lost else None


def _without_xerror(t: Trial) -> Trial:
    def cut(answers: Answers) -> Answers:
        table = answers["check(m.cptable)"]
        first = {part: table[part][:3] for part in ("columns", "colnames")}
        return answers | {"check(m.cptable)": table | first}

    if "columns" not in t.theirs.get("check(m.cptable)", {}):
        return t
    t = t.cutting(r"^( +CP +nsplit +rel error|\d+ +\S+ +\d+ +\S+) .*$", r"\1")
    return replace(t, mine=cut(t.mine), theirs=cut(t.theirs))


def no_split(t: Trial) -> Trial | None:
    return _without_xerror(t) if len(t.model.frame) == 1 else None


def stranded_rows(t: Trial) -> Trial | None:
    control, x = t.model.control, t.model.features.matrix(t.model.model_frame)
    can_strand = np.isnan(x).any() or t.model.features.level_counts.any()
    if can_strand and (control["usesurrogate"] < 2 or not control["maxsurrogate"]):
        return _without_xerror(t)
    return None


def _ties_in_full_tree(t: Trial, data: pd.DataFrame) -> dict[str, list[int]]:
    full = t.rerun(data=data, arguments=t.given(cp=-1, xval=0), checks=[SUMMARY])
    texts = [side.get(SUMMARY, {}).get("text") for side in (full.mine, full.theirs)]
    return ties(*map(read_nodes, texts)) if all(texts) else {}


def tied_classes(t: Trial) -> Trial | None:
    """Priors that favour the earlier classes, by a little more than rounding, settle these in R."""
    if t.model.method != "class":
        return None
    prior = t.model.target.prior * (1 - 1e-12 * np.arange(len(t.model.target.prior)))
    prior = np.round(prior / prior.sum() * 2**50) / 2**50  # so that they sum to exactly 1
    prior[prior.argmax()] += 1 - prior.sum()
    parms = json.loads(t.case.arguments.get("parms", "{}")) | {"prior": prior.tolist()}
    after = replace(t, theirs=t.ask(arguments=t.case.arguments | {"parms": json.dumps(parms)}))
    return None if after.problems else after


def _is_within(node: int, tops: list[int]) -> bool:
    return any(f"{node:b}".startswith(f"{top:b}") for top in tops)


def tied_splits(t: Trial) -> Trial | None:
    """The rest of the tree must agree, and so must the predictions of the rows that end in it."""
    found = _ties_in_full_tree(t, t.case.data)
    paths, listings = found.get("path", []), found.get("listing", [])
    if not (paths or listings) or "score" in found:
        return None

    def paragraph(match: re.Match) -> str:
        if _is_within(int(match[1]), paths):
            return ""
        return re.sub(r".*improve=.*\n", "", match[0]) if int(match[1]) in listings else match[0]

    t = t.cutting(r"^Node number (\d+):.*\n(.+\n?)*\n*", paragraph)
    return _without_branches(t, paths) if paths else t


def _without_branches(t: Trial, tops: list[int]) -> Trial:
    """Their gains enter the importances and the complexities, so those go too."""

    def line(match: re.Match) -> str:
        return "" if _is_within(int(match[1]) // 2, tops) else match[0].replace(" *", "")

    model = t.model
    t = t.without(CP_CHECKS).loosening("prints", 1e-6).cutting(r"^ *(\d+)\) .*\n?", line)
    t = t.cutting(r"^ +CP +nsplit[\s\S]*?(?=Node number|\Z)|, +complexity param=.*")
    for check, rows in {"m))": None, "m, new))": t.case.new}.items():
        if "columns" in t.mine[f"check(predict({check}"]:
            ends = _end_nodes(model, rows)
            checks = [f"check({function}({check}" for function in ("predict", "resid")]
            t = t.masking(checks, [i for i, end in enumerate(ends) if _is_within(end, tops)])
    return t


def _end_nodes(model, rows: pd.DataFrame | None) -> list[int]:
    """0 for a row that `na.exclude` put back."""
    frame = model.model_frame if rows is None else model.model_frame.blueprint.rows(rows)
    ends = np.array([model.numbers[end] for end in model._ends(frame)])
    return frame.labelled(ends * 1.0).fillna(0).astype(int).tolist()


def constant_response(t: Trial) -> Trial | None:
    """R's complexity is then 0/0, at which its summary stops."""
    return None if t.model.frame["dev"].iloc[0] else t.excusing(lambda c: "error" in t.theirs[c])


def tied_in_folds(t: Trial) -> Trial | None:
    if not t.model.control["xval"] or (after := _without_xerror(t)).problems == t.problems:
        return None
    rows = t.case.data.iloc[t.model.where.index - 1]
    rstylemodels.set_seed(1)
    folds = shuffled_folds(len(rows), t.model.control["xval"])
    in_folds = (_ties_in_full_tree(t, rows[folds != fold]) for fold in np.unique(folds))
    # For classes R's folds keep the priors of all the rows, and so round unlike a tree grown alone.
    causes = {"path", "close call"} if t.model.method == "class" else {"path"}
    return (
        after if any(causes & set(found) and "score" not in found for found in in_folds) else None
    )


def tied_levels(t: Trial) -> Trial | None:
    """Rounding orders them, which decides the splits that `minbucket` allows."""
    if t.model.method != "anova" or not t.model.features.level_counts.any():
        return None
    y = t.case.data.y
    if y.is_unique:
        return None
    noise = 1e-6 * y.std() * np.random.default_rng(0).normal(size=len(y))
    after = t.rerun(data=t.case.data.assign(y=y + noise))
    return None if after.problems else after


def tied_importances(t: Trial) -> Trial | None:
    """Each name becomes its importance here, so only names of equal importance may change places."""
    values = t.model.variable_importance
    if values is None or not values.duplicated().any():
        return None

    def by_value(line: re.Match) -> str:
        return " ".join(f"{values.get(name, np.nan):.9g}" for name in line[0].split())

    return t.cutting(r"(?<=^Variable importance\n).*", by_value)


def missed_pure_splits(t: Trial) -> Trial | None:
    """Under "information" R can pass over a split with a pure son, as the weights' last bits fall."""
    if "weights" in t.case.arguments and "information" in t.case.call:
        return unstable(t)
    return None


def pure_nodes(t: Trial) -> Trial | None:
    """R can leave a risk of 1e-37, which also turns the whole column to scientific notation."""
    floor = (1e-12 if t.model.method == "poisson" else 1e-20) * t.model.frame["dev"].iloc[0]
    if not any(
        0 < abs(float(n)) < floor for n in NUMBER.findall(t.theirs["prints(m)"].get("text", ""))
    ):
        return None
    t = t.cutting(NUMBER.pattern, lambda n: f"{float(n[0]) * (abs(float(n[0])) > floor):.12g}")
    return t.cutting(" +", " ")


def zero_means(t: Trial) -> Trial | None:
    if t.model.method != "anova":
        return None
    floor = 1e-14 * np.abs(t.model.target.y).max()
    return t.cutting(r"(?<=mean=)[^,]+", lambda n: n[0] if abs(float(n[0])) > floor else "0")


def tied_complexities(t: Trial) -> Trial | None:
    if "columns" not in t.theirs.get("check(m.cptable)", {}):
        return None
    cps = as_array(t.theirs["check(m.cptable)"])[0]
    is_zero = not np.abs(cps[-1]) > 1e-14 and cps[-1] != 0  # or 0/0, for a constant response
    if not (is_zero or np.isclose(cps[1:], cps[:-1], rtol=1e-8, atol=1e-14).any()):
        return None
    return t.without(CP_CHECKS).cutting(r"^( +CP +nsplit|\d+ +\S+ +\d+ ).*\n")
