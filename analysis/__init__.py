"""Models, validation and the report. Import it as `powerstudy.analysis`."""

from typing import TYPE_CHECKING

from powerstudy.lazy import imported_on_use

if TYPE_CHECKING:
    from powerstudy.analysis.findings import Findings as Findings
    from powerstudy.analysis.pipeline import analyze as analyze
    from powerstudy.analysis.predictor import Predictor as Predictor

# A prediction should not wait for the statistics and the report.
_MODULE_OF = {"Findings": "findings", "Predictor": "predictor", "analyze": "pipeline"}
__all__ = list(_MODULE_OF)
__getattr__ = imported_on_use(__name__, _MODULE_OF)
