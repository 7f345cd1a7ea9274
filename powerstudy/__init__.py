"""Learn what a GPU kernel costs in watts and joules, and why."""

from typing import TYPE_CHECKING

from powerstudy.lazy import imported_on_use

if TYPE_CHECKING:
    from powerstudy.analysis import analyze as analyze
    from powerstudy.collection.run import collect as collect
    from powerstudy.errors import PowerstudyError as PowerstudyError
    from powerstudy.importing import import_files as import_files
    from powerstudy.measurement.meter import measure as measure
    from powerstudy.prediction import predict as predict
    from powerstudy.readers import read as read
    from powerstudy.recording.recorder import record as record
    from powerstudy.simulation import simulate as simulate
    from powerstudy.studies import load as load
    from powerstudy.tuning import autotune as autotune
    from powerstudy.workloads import Skip as Skip
    from powerstudy.workloads import Work as Work
    from powerstudy.workloads import workload as workload

_MODULE_OF = {
    "PowerstudyError": "errors",
    "Skip": "workloads",
    "Work": "workloads",
    "analyze": "analysis",
    "autotune": "tuning",
    "import_files": "importing",
    "collect": "collection.run",
    "load": "studies",
    "measure": "measurement.meter",
    "predict": "prediction",
    "record": "recording.recorder",
    "read": "readers",
    "simulate": "simulation",
    "workload": "workloads",
}
__all__ = list(_MODULE_OF)
__getattr__ = imported_on_use(__name__, _MODULE_OF)
