"""The search with its completion replaced by the truth: what a perfect one would be worth."""

import numpy as np

from s2hgrasp_ros.geometry import invert_pose
from s2hgrasp_ros.grasp.searcher import Searcher
from s2hgrasp_ros.grasp.site import Site
from s2hgrasp_ros.model.view import ObjectView
from s2hgrasp_ros.scene import SceneObject

from ..dataset import LabelledObject
from ..objects.distance import distances_in_box, mesh_field
from .scenes import Frame

TRUE_ERROR_M = 0.0004


class TrueShapeSearcher(Searcher):
    def __init__(self, usual: Searcher, item: LabelledObject, frame: Frame) -> None:
        super().__init__(usual.runner, usual.sampling, usual.threads)
        self._field = mesh_field(item.vertices, item.faces)
        self._mesh_from_camera = invert_pose(frame.table_from_mesh) @ frame.table_from_camera

    def site(  # type: ignore[override]
        self,
        thing: SceneObject,
        input_from_object: np.ndarray,
        view: ObjectView,
        distances_m: np.ndarray,
        errors_m: np.ndarray,
        others: tuple[np.ndarray, np.ndarray],
    ) -> Site:
        true = distances_in_box(self._field, self._mesh_from_camera @ input_from_object, view.box)
        return super().site(
            thing, input_from_object, view, true, np.full_like(errors_m, TRUE_ERROR_M), others
        )
