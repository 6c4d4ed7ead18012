"""Frames of work cells, with bins, people, robots, poles and walls among the objects."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np
from numpy.random import Generator

from s2hgrasp_ros.geometry.camera import Pinhole
from s2hgrasp_ros.scene import OTHER, TABLE

from .bodies import RigidBody, block, table_top
from .fixtures import bystanders, fill, fitted_wall, open_box, pole, small_part
from .frames import Frame, aim, capture, render
from .furniture import furnish
from .heaps import Heap, pile_up
from .limbs import person, robot
from .rooms import heap_frames, lone_frame, room_frame
from .sensor import Sensor, SensorKind
from .stock import Stock

CellKind = Literal["person", "robot", "bin", "wall", "pole", "parts", "box", "edge-on", "bare"]
CELL_KINDS: tuple[CellKind, ...] = get_args(CellKind)
TRAINING_MIX: dict[CellKind, int] = dict(
    zip(CELL_KINDS, (14, 3, 10, 4, 3, 2, 1, 3, 1), strict=True)
)
HOLDING_SHARE = 0.3
UNCOVERED_SHARE = 0.7
"""An object is uncovered if other bodies hide under 30% of it from the camera."""


@dataclass(frozen=True)
class Cell:
    """A frame, and the truth about what in it is no object."""

    frame: Frame
    fixtures: np.ndarray
    """(H, W) the number from 1 of a bin, pole, fitting or held thing, or 0."""
    limbs: np.ndarray
    """(H, W) bool: a person or a robot."""
    uncovered: tuple[int, ...] = ()
    """The objects in a bin that are in plain view."""

    @staticmethod
    def of(frame: Frame) -> "Cell":
        """A frame that has no fixtures and no limbs."""
        return Cell(
            frame, np.zeros(frame.labels.shape, np.int8), np.zeros(frame.labels.shape, bool)
        )


@dataclass
class _Layout:
    objects: list[RigidBody]
    fixtures: list[RigidBody] = field(default_factory=list)
    limbs: list[RigidBody] = field(default_factory=list)
    table_m: float = 0.0
    """The table's height: below zero under a bin's floor."""

    @property
    def reach_m(self) -> float:
        bodies = self.objects + self.fixtures
        return max((float(np.abs(b.vertices[:, :2]).max()) for b in bodies), default=0.15)


def _lay_out(kind: CellKind, stock: Stock, rng: Generator) -> _Layout:
    u = rng.uniform
    if kind == "bin":
        length_m = u(0.25, 0.65)
        size_m = np.array([length_m, length_m * u(0.55, 0.9), u(0.06, 0.12 + 0.35 * length_m)])
        floor_m = rng.choice([0.004, u(0.003, 0.035)])
        counts = [int(rng.integers(1, 5)), int(rng.integers(5, 15)), 0]
        count = counts[rng.choice(3, p=[0.55, 0.35, 0.1] if length_m > 0.4 else [0.7, 0.3, 0])]
        tote = open_box(size_m, rng.choice([0, u(0, 0.2), u(0.1, 0.8)]), floor_m, rng)
        return _Layout(fill(stock, size_m[:2], count, rng), [tote], table_m=-floor_m)
    if kind == "box":
        size_m = np.array([u(0.08, 0.28), u(0.07, 0.2), u(0.03, 0.14)])
        box = open_box(size_m, rng.choice([0, u(0, 0.3)]), 0.004, rng).moved((0, 0, 0.004))
        return _Layout([box.turned((0, 0, u(0, np.pi)))])
    if kind == "parts":
        heap, alike, part = Heap(), rng.random() < 0.6, small_part(rng)
        for _ in range(rng.choice([2, 3, 3, 4, 6, 9])):
            part = part.turned((0, 0, rng.choice([0, u(0, 2)]))) if alike else small_part(rng)
            heap.set_beside(part, np.zeros(2), u(0, 2 * np.pi), u(0.008, 0.06))
        return _Layout(heap.bodies)
    counts = {"bare": [0], "edge-on": [1, 2, 4]}.get(kind, [0, 0, 1, 2, 3, 6])
    return _Layout(pile_up(stock, rng.choice(counts), rng, 0.3, 0.15, 0.15))


def _add_visitors(
    kind: CellKind, layout: _Layout, stock: Stock, eye: np.ndarray, rng: Generator
) -> None:
    """People, robots and poles: in the cells of their kind, and now and then in others."""
    u, reach_m = rng.uniform, layout.reach_m

    def comes(visitor: str) -> bool:
        return kind == visitor or (kind not in ("bare", "box") and rng.random() < 0.07)

    def spot(margin_m: float) -> tuple[np.ndarray, float]:
        """A place beside the objects, or amid a bare table, and its bearing."""
        bearing_rad = u(0, 2 * np.pi)
        out_m = reach_m * u(0.7, 1.1) + margin_m if layout.objects else u(-0.1, 0.35)
        return out_m * np.array([np.cos(bearing_rad), np.sin(bearing_rad), 0]), bearing_rad

    if comes("pole"):
        post = pole(rng).turned((0, 0, u(0, 2 * np.pi)))
        layout.fixtures.append(post.moved(spot(u(0.05, 0.2))[0] + (0, 0, layout.table_m)))
    over_bin = np.array([0, 0, layout.fixtures[0].vertices[:, 2].max() if kind == "bin" else 0])
    if comes("robot"):
        place, bearing_rad = spot(u(-0.1, 0.1))
        layout.limbs.append(robot(place + over_bin, bearing_rad, rng))
    for _ in range(comes("person") * rng.choice([1, 1, 1, 2])):
        (place, bearing_rad), holding = spot(u(0.05, 0.22)), rng.random() < HOLDING_SHARE
        body, grip = person(place + over_bin, bearing_rad + rng.normal(0, 0.4), holding, rng)
        layout.limbs.append(body)
        held = stock.draw(rng, 0.5)[1]
        if holding and np.ptp(held.vertices, axis=0).max() < 0.25:
            held = held.moved(-held.centre).turned(tuple(rng.normal(0, 0.3, 3)))
            # It is held by its middle, or by its top or its near end.
            back = np.array([np.cos(bearing_rad), np.sin(bearing_rad), u(0, 1)])
            held = held.moved(grip - back * u(0, 1) * held.vertices.max(0))
            layout.fixtures.append(held.moved((0, 0, max(0.02 - held.vertices[:, 2].min(), 0))))
    # No camera is mounted inside anyone.
    layout.limbs = [b for b in layout.limbs if np.linalg.norm(b.vertices - eye, axis=1).min() > 0.2]


def cell_frame(kind: CellKind, stock: Stock, rng: Generator, sensor: Sensor) -> Cell:
    """One view of a cell of this kind, on a bare table or in a furnished room."""
    u, layout = rng.uniform, _lay_out(kind, stock, rng)
    reach_m = layout.reach_m
    elevations = {"bin": (45, 90), "edge-on": (2, 14), "wall": (10, 55)}.get(kind, (18, 88))
    range_m = reach_m + u(*{"parts": (0.3, 0.7), "bin": (0.12, 0.9)}.get(kind, (0.3, 1.0)))
    target = np.array([0, 0, u(0.03, 0.25) if kind == "wall" else 0.04])
    pose = aim(target, range_m, u(*elevations), rng.normal(0, 0.3), rng, 0.07)
    eye = pose[:3, 3]
    _add_visitors(kind, layout, stock, eye, rng)

    if rng.random() < 0.45:
        support, rest = furnish(stock, reach_m, eye, not layout.objects, rng)
    else:
        half_m = reach_m + (u(0.02, 0.6, 2) if rng.random() < 0.85 else np.full(2, 5))
        support, rest = table_top(*2 * half_m), bystanders(half_m, eye, rng)
        rest += [block(14, 14, 0.1).moved((0, 0, -u(0.7, 1)))] * (rng.random() < 0.6)
    support, *rest = (body.moved((0, 0, layout.table_m)) for body in [support, *rest])
    if kind == "wall" or rng.random() < 0.15:
        away_rad = np.arctan2(-eye[1], -eye[0]) + rng.normal(0, 0.3 if kind == "wall" else 0.8)
        turn = (0, 0, np.round(away_rad / (np.pi / 2)) * np.pi / 2)
        wall, fittings = fitted_wall(rng)
        shift = (reach_m + rng.choice([0.005, u(0, 0.2), u(0, 0.6)]), 0, 0)
        if eye[0] * np.cos(turn[2]) + eye[1] * np.sin(turn[2]) < reach_m - 0.1:
            rest.append(wall.moved(shift).turned(turn))
            layout.fixtures += [fitting.moved(shift).turned(turn) for fitting in fittings]

    bodies = layout.objects + layout.fixtures + layout.limbs
    frame = capture(bodies, support, rest, pose, sensor, rng)
    labels, objects = frame.labels, len(layout.objects)
    limbs = labels > objects + len(layout.fixtures)
    fixtures = np.where(limbs, 0, labels - objects).clip(0).astype(np.int8)
    labels = np.where(labels > objects, OTHER, labels)
    if kind != "bin":
        return Cell(replace(frame, labels=labels, name=kind), fixtures, limbs)
    heights_m = np.nan_to_num(frame.cloud @ frame.plane[:3] + frame.plane[3])
    floor = (fixtures == 1) & (np.abs(heights_m) < 0.006)
    labels[floor], fixtures[floor] = TABLE, 0
    uncovered = _uncovered(bodies, objects, sensor.camera, pose)
    return Cell(replace(frame, labels=labels, name=kind), fixtures, limbs, uncovered)


def mixed_cells(stock: Stock, rng: Generator) -> Iterator[Cell]:
    """Endless views to train on: cells, lone objects, heaps and rooms, by every kind of sensor."""
    kinds: list[SensorKind] = ["stereo", "realistic", "realistic", "smoothed"]

    def sensor() -> Sensor:
        return Sensor.random(rng, kinds[rng.integers(len(kinds))])

    while True:
        for kind, count in TRAINING_MIX.items():
            yield from (cell_frame(kind, stock, rng, sensor()) for _ in range(count))
        frames = [lone_frame(stock, rng, sensor()) for _ in range(5)]
        frames += [room_frame(stock, int(rng.integers(6)), rng, sensor()) for _ in range(2)]
        for least, most in ((2, 4), (3, 9), (9, 20)):
            count = int(rng.integers(least, most))
            frames += heap_frames(stock, count, 3, rng, sensor() if rng.random() < 0.6 else None)
        yield from map(Cell.of, frames)


def _uncovered(
    bodies: list[RigidBody], objects: int, camera: Pinhole, pose: np.ndarray
) -> tuple[int, ...]:
    lens = np.array([camera.fx, camera.fy, camera.cx, camera.cy]) / 4
    coarse = Pinhole(camera.width // 4, camera.height // 4, *lens)
    seen = render(bodies, coarse, pose)[1]
    alone = [np.count_nonzero(render([body], coarse, pose)[1] == 0) for body in bodies[:objects]]
    shown = np.bincount(seen[seen >= 0], minlength=objects)
    return tuple(n + 1 for n in range(objects) if shown[n] > UNCOVERED_SHARE * alone[n])
