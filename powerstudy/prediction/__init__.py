"""Predicts the power, time and energy of kernels that were not measured."""

from typing import TYPE_CHECKING

from powerstudy.lazy import imported_on_use

if TYPE_CHECKING:
    from powerstudy.prediction.result import Prediction as Prediction
    from powerstudy.prediction.targets import predict as predict
    from powerstudy.prediction.targets import predict_each as predict_each

# The process that runs a script needs no model.
_MODULE_OF = {"Prediction": "result", "predict": "targets", "predict_each": "targets"}
__all__ = list(_MODULE_OF)
__getattr__ = imported_on_use(__name__, _MODULE_OF)
