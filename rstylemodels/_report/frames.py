"""A table of results that is a frame, and also prints and exports as a summary does."""

from __future__ import annotations

import pandas as pd

from rstylemodels._base.settings import settings
from rstylemodels._report.blocks import Block
from rstylemodels._report.printable import Printable
from rstylemodels._report.tables import frame_table


class ResultFrame(Printable, pd.DataFrame):  # type: ignore[misc]
    """Whatever is derived from it is a plain frame."""

    def blocks(self) -> list[Block]:
        return [frame_table(self, settings.digits)]
