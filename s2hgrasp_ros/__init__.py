"""Human hand grasps from one depth view."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import InputError, Status
    from .grasp.options import GraspOptions, Sampling
    from .pipeline import GraspPipeline
    from .result import GraspResult
    from .scene.hints import SceneHints
    from .tracking import GraspTracker

__all__ = [
    "GraspOptions",
    "GraspPipeline",
    "GraspResult",
    "GraspTracker",
    "InputError",
    "Sampling",
    "SceneHints",
    "Status",
]

_MODULES = {
    "GraspOptions": ".grasp.options",
    "GraspPipeline": ".pipeline",
    "GraspResult": ".result",
    "GraspTracker": ".tracking",
    "InputError": ".errors",
    "Sampling": ".grasp.options",
    "SceneHints": ".scene.hints",
    "Status": ".errors",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` does not wait for torch.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
