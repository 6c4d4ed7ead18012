"""A picture of a result: the scene with each object's best hand, and the best of all close up."""

import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..files import atomic_write
from ..geometry import axes_about, invert_pose, make_pose, transform_points, unit
from ..result import GraspResult
from .colours import BEST_HAND, TABLE_TOP, object_colour
from .meshes import fan
from .shading import Surface, frame_points, point_discs, render, smooth_mesh, table_texture
from .shapes import leading_hands, surface_mesh

MAIN_PX, CLOSE_UP_PX, GAP_PX, HEADER_PX, FOOTER_PX = (1000, 728), (480, 360), 8, 56, 36
INK, FAINT_INK, ALERT = (30, 36, 48), (104, 114, 130), (190, 50, 50)
OTHER_COLOUR, OTHER_HANDS = np.array([0.72, 0.73, 0.76]), np.array([0.97, 0.90, 0.84])
MOST_POINTS = 16_000
LEGEND = (
    "Strong colour: what the sensor saw of each object.   Pale: its completed shape.   "
    "Grey: other surfaces.   The support has a 10 cm grid."
)


def save_picture(
    path: Path, result: GraspResult, cloud: np.ndarray | None = None, title: str = ""
) -> None:
    """`cloud` is the result's input; with it, the objects are drawn in more detail."""
    picture = draw_picture(result, cloud, title)
    with atomic_write(path) as stream:
        picture.save(stream, "PNG", compress_level=2)


def draw_picture(result: GraspResult, cloud: np.ndarray | None, title: str) -> Image.Image:
    width = MAIN_PX[0] + CLOSE_UP_PX[0] + 3 * GAP_PX
    page = Image.new("RGB", (width, HEADER_PX + MAIN_PX[1] + FOOTER_PX), "white")
    side_x = MAIN_PX[0] + 2 * GAP_PX
    stage = _Stage(result, cloud) if len(result.scene_points) else None
    if stage:
        page.paste(stage.overview(), (GAP_PX, HEADER_PX))

    pen = ImageDraw.Draw(page)
    if stage and len(result.scores):
        about = f"Best hand: object {result.object_ids[0]}, score {result.scores[0]:.2f}"
        for n, (turn_deg, caption) in enumerate(((65, about), (-100, "From the other side"))):
            top = HEADER_PX + n * (CLOSE_UP_PX[1] + GAP_PX)
            page.paste(stage.close_up(np.radians(turn_deg)), (side_x, top))
            pen.text((side_x + 12, top + 10), caption, INK, _font(17))
        held = len(set(result.object_ids.tolist()))
        summary, colour = f"{_some(len(result.scores), 'grasp')} of {_some(held, 'object')}", INK
    else:
        summary, colour = str(result.status), ALERT
        reasons = [f"Object {shape.id}: {shape.message}" for shape in result.shapes]
        text = "\n\n".join(textwrap.fill(line, 46) for line in (result.message, *reasons[:6]))
        pen.text((side_x + 12, HEADER_PX + 10), f"No grasp: {result.status}", ALERT, _font(26))
        pen.multiline_text((side_x + 12, HEADER_PX + 60), text, INK, _font(19), spacing=6)
    title = title.encode("ascii", "replace").decode().replace("\n", " ")[-80:]
    pen.text((GAP_PX + 8, HEADER_PX / 2), title, INK, _font(24), "lm")
    pen.text((width - GAP_PX - 8, HEADER_PX / 2), summary, colour, _font(24), "rm")
    pen.text((GAP_PX + 8, page.height - FOOTER_PX / 2), LEGEND, FAINT_INK, _font(16), "lm")
    return page


class _Stage:
    """The result's surfaces, in a world whose z is up and whose x points to the sensor."""

    def __init__(self, result: GraspResult, cloud: np.ndarray | None) -> None:
        self._result = result
        world_from_input = invert_pose(_input_from_world(result))

        def place(points: np.ndarray) -> np.ndarray:
            return transform_points(world_from_input, points)

        self._sensor = place(result.sensor_position[None])[0]
        outline = place(result.table_outline)
        self._table = Surface(outline, fan(len(outline)), outline, TABLE_TOP)

        sample, labels = place(result.scene_points), result.scene_labels
        self._objects: dict[int, list[Surface]] = {}
        seen, seen_labels = sample[labels > 0], labels[labels > 0]
        if cloud is not None:
            on_object = result.point_labels > 0
            seen, seen_labels = place(cloud[on_object]), result.point_labels[on_object]
        rows = _evenly(seen, 0.0015)
        for number in np.unique(seen_labels[rows]).tolist():
            points = seen[rows][seen_labels[rows] == number]
            self._objects[number] = [point_discs(points, object_colour(number), 0.005)]
        for shape in result.shapes:
            vertices, faces = surface_mesh(shape.field)
            vertices = place(transform_points(shape.input_from_object, vertices))
            mesh = smooth_mesh(vertices, faces, 0.55 + 0.45 * object_colour(shape.id))
            # Drawn a little small, so that it does not hide what was seen.
            shrunk = replace(mesh, vertices=vertices - 0.002 * mesh.normals)
            self._objects.setdefault(shape.id, []).append(shrunk)

        self._hands = {
            row: smooth_mesh(
                place(result.vertices[row]), result.faces, OTHER_HANDS if row else BEST_HAND
            )
            for row in leading_hands(result, len(set(result.object_ids.tolist()))).tolist()
        }
        self._keypoints = place(result.keypoints)
        self._others = sample[labels < 0] if len(outline) else sample[labels <= 0]
        # With no object, most of what was seen is in view, to show why.
        reach = np.linalg.norm(sample, axis=1)
        self._most = sample[reach <= np.quantile(reach, 0.8)]

    def overview(self) -> Image.Image:
        solids = [*self._hands.values(), *(s for parts in self._objects.values() for s in parts)]
        focus = np.concatenate([s.vertices for s in solids]) if solids else self._most
        elevation = np.arctan2(self._sensor[2], self._sensor[0])
        if solids:
            elevation = np.clip(elevation, np.radians(25), np.radians(50))
        toward_eye = _direction(0.0, min(elevation, 1.5))
        radius_m = max(np.linalg.norm(focus, axis=1).max(), 0.2)
        room = 0.16 * np.array([[0, 1, 0], [0, -1, 0]])
        view = frame_points(np.concatenate([focus, room]), toward_eye, MAIN_PX, 0.8)

        backdrop = []
        others = self._others[np.linalg.norm(self._others, axis=1) < 3 * radius_m]
        others = others[others @ toward_eye < 1.2 * radius_m]
        if len(others):
            discs = point_discs(others[_evenly(others, 0.003)], OTHER_COLOUR, 0.04 * radius_m)
            reach = np.linalg.norm(discs.vertices, axis=1, keepdims=True) / radius_m
            backdrop.append(replace(discs, fade=np.clip((reach - 1) / 2, 0, 1)))
        image = render(*view, self._table, table_texture(solids), solids + backdrop)

        pen, (camera, camera_from_world) = ImageDraw.Draw(image), view
        for number, parts in self._objects.items():
            vertices = np.concatenate([part.vertices for part in parts])
            if len(vertices):
                seen = transform_points(camera_from_world, vertices)
                slopes = seen[:, :2] / seen[:, 2:]
                x = camera.cx + camera.fx * np.median(slopes[:, 0])
                self._label(pen, (x, camera.cy + camera.fy * slopes[:, 1].max() + 22), number)
        return image

    def _label(self, pen: ImageDraw.ImageDraw, centre: tuple[float, float], number: int) -> None:
        scores = self._result.scores[self._result.object_ids == number]
        text = f"{number}: score {scores[0]:.2f}" if len(scores) else f"{number}: no grasp"
        left, top, right, bottom = pen.textbbox(centre, text, _font(16), "mm")
        fill = tuple((200 * object_colour(number)).astype(int).tolist())
        pen.rounded_rectangle((left - 9, top - 6, right + 9, bottom + 6), 8, fill)
        pen.text(centre, text, "white", _font(16), "mm")

    def close_up(self, turn_rad: float) -> Image.Image:
        """The best hand and its object alone, from this far round from the wrist."""
        solids = [self._hands[0], *self._objects.get(int(self._result.object_ids[0]), [])]
        keypoints = self._keypoints[0]
        # Toward the wrist from the fingers or, for a hand from straight above, toward the thumb.
        x, y, _ = keypoints[0] - keypoints[1:].mean(axis=0) + 0.3 * (keypoints[4] - keypoints[12])
        focus = np.concatenate([solid.vertices for solid in solids])
        toward_eye = _direction(np.arctan2(y, x) + turn_rad, np.radians(24))
        view = frame_points(focus, toward_eye, CLOSE_UP_PX, 0.8)
        return render(*view, self._table, table_texture(solids), solids)


def _input_from_world(result: GraspResult) -> np.ndarray:
    on_object = result.scene_points[result.scene_labels > 0]
    centre = np.median(result.scene_points, axis=0).astype(float)
    if len(on_object):
        centre = (on_object.min(axis=0) + on_object.max(axis=0)).astype(float) / 2
    back = unit(result.sensor_position - centre)
    if np.isfinite(result.plane).all():
        up = result.plane[:3]
        centre -= up * (up @ centre + result.plane[3])
    else:
        # With no support, guess from the view whether the frame is an optical one.
        up = np.array([0, -1.0, 0] if np.argmax(np.abs(back)) == 2 else [0, 0, 1.0])
    return make_pose(axes_about(up, back), centre)


def _evenly(points: np.ndarray, cell_m: float) -> np.ndarray:
    """The rows of at most `MOST_POINTS` points, one from each cell of a grid."""
    rows = np.arange(len(points))
    while True:
        keys = np.floor(points[rows] / cell_m).astype(np.int64) @ [1, 1 << 20, 1 << 40]
        rows = rows[np.unique(keys, return_index=True)[1]]
        if len(rows) <= MOST_POINTS:
            return rows
        cell_m *= max(np.sqrt(len(rows) / MOST_POINTS), 1.2)


def _direction(azimuth: float, elevation: float) -> np.ndarray:
    return np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)


def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _some(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
