"""The templates of `modelsummary`, such as "{estimate}{stars}". Nothing in them is evaluated."""

from __future__ import annotations

import re
from dataclasses import dataclass

from rstylemodels._base.errors import choose, did_you_mean, listing
from rstylemodels._core.documents import Estimate
from rstylemodels._documents.paper_table import NumberFormat, Significance

_FIELDS = ("estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high", "stars")
_BRACES = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")
# A field with the brackets that hold it alone, or an interval: they go if the figure is missing.
_BRACKETED = re.compile(r" *[(\[]\0(?:[,;] *\0)?[)\]]")


@dataclass(frozen=True)
class Template:
    text: str

    @classmethod
    def read(cls, argument: str, given: str, bracketed: bool) -> Template:
        """From a template, or from the name of one figure."""
        if not isinstance(given, str):
            raise TypeError(f"{argument} must be a name or a template, not {given!r}.")
        if "{" not in given:
            name = choose(argument, given.replace("_", "."), (*_FIELDS, "conf.int"))
            if name == "conf.int":
                return cls("[{conf.low}, {conf.high}]")
            return cls(f"({{{name}}})" if bracketed else f"{{{name}}}")
        template = cls(given)
        for field in template.fields:
            if field not in _FIELDS:
                raise ValueError(
                    f"in {argument}, braces may hold only {listing(_FIELDS, 'or')}, and not "
                    f"{field!r}. No code is run.{did_you_mean(field, _FIELDS)}"
                )
        if re.search("[{}]", _BRACES.sub("", given)):
            raise ValueError(f"{argument} has a brace without its partner: {given!r}.")
        return template

    @property
    def fields(self) -> list[str]:
        return [_field(found) for found in _BRACES.finditer(self.text) if found[1] is not None]

    def filled(self, row: Estimate, shown: NumberFormat, stars: Significance) -> str:
        """Blank if the row has none of the figures."""
        cells = {
            "estimate": shown(row.estimate),
            "std.error": shown(row.std_error),
            "statistic": shown(row.statistic),
            "p.value": shown.p_value(row.p_value),
            "conf.low": shown(row.conf_low),
            "conf.high": shown(row.conf_high),
            "stars": stars.marks(row.p_value),
        }
        if not any(cells[field] for field in self.fields):
            return ""

        def fill(found: re.Match[str]) -> str:
            return found[0][0] if found[1] is None else cells[_field(found)] or "\0"

        return _BRACKETED.sub("", _BRACES.sub(fill, self.text)).replace("\0", "").strip()


def _field(found: re.Match[str]) -> str:
    return found[1].strip().replace("_", ".")
