"""The `s2hgrasp` command. Commands import their work when they run, so that `--help` is quick."""

import math
import os
import sys
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from .errors import InputError
from .io.flags import DepthScale, Topic

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
Vector = tuple[float, float, float]


class Side(str, Enum):
    right = "right"
    left = "left"


class Pictures(str, Enum):
    first = "first"
    all = "all"
    none = "none"


def _xyz(text: str) -> Any:
    return typer.Option(metavar="X Y Z", help=text)


@app.callback()
def commands() -> None:
    """Human hand grasps from one depth view."""
    # numpy's thread pool would fight torch's.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@app.command()
def infer(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            readable=False,
            help="A .npy, .pcd or .ply cloud, a depth .png with a camera_info .yaml, or a bag.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="For each input's .npz and picture.")],
    grasps: Annotated[int, typer.Option(help="The most for each object.")] = 8,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the sampler.")] = 0,
    side: Annotated[Side, typer.Option(help="Which hand.")] = Side.right,
    min_score: Annotated[float, typer.Option(help="Leave out grasps that score less.")] = 0.0,
    approach_direction: Annotated[
        Vector | None, _xyz("The way that the hand travels; by default, down.")
    ] = None,
    approach_angle: Annotated[
        float | None, typer.Option(help="How far, in radians, an approach may lean from that.")
    ] = None,
    object_id: Annotated[int | None, typer.Option(help="Grasp only this object.")] = None,
    point: Annotated[Vector | None, _xyz("Grasp only the object at this point.")] = None,
    mask: Annotated[
        Path | None, typer.Option(help="Grasp only the object where this image is non-zero.")
    ] = None,
    mask_info: Annotated[
        Path | None,
        typer.Option(help="The mask's camera_info; by default, the .yaml of the mask or input."),
    ] = None,
    gravity: Annotated[Vector | None, _xyz("The way down.")] = None,
    workspace: Annotated[
        str | None, typer.Option(help="Seek objects in 'box XMIN YMIN ZMIN XMAX YMAX ZMAX'.")
    ] = None,
    max_range: Annotated[float | None, typer.Option(help="Seek objects this near, in m.")] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(help="Ignore the robot in such a box, or 'sphere X Y Z RADIUS'. Repeatable."),
    ] = None,
    plane: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(metavar="A B C D", help="The support, in place of a search."),
    ] = None,
    object_only: Annotated[
        bool, typer.Option("--object-only", help="The cloud is one object, already cut out.")
    ] = False,
    sensor_position: Annotated[Vector | None, _xyz("If the sensor is not at the origin.")] = None,
    depth_scale: DepthScale = None,
    topic: Topic = None,
    every: Annotated[int, typer.Option(min=1, metavar="N", help="Every Nth cloud of a bag.")] = 1,
    track: Annotated[
        bool, typer.Option("--track", help="Keep ids and grasps through a bag, as the node does.")
    ] = False,
    pictures: Annotated[
        Pictures, typer.Option(help="Which clouds of each input to draw.")
    ] = Pictures.first,
    steps: Annotated[int | None, typer.Option(help="Denoising steps.")] = None,
    eta: Annotated[float | None, typer.Option(help="DDIM's eta, from 0 to 1.")] = None,
    samples: Annotated[int | None, typer.Option(help="Hands drawn for each object.")] = None,
    weights: Annotated[Path | None, typer.Option(help="In place of the shipped ones.")] = None,
    device: Annotated[str | None, typer.Option(help="By default, cuda if there is one.")] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="CPU threads.")] = None,
) -> None:
    """Find grasps in files. Lengths are metres, in the input's frame."""
    from .grasp.options import MAX_GRASPS, GraspOptions
    from .infer import Inference
    from .io.regions import fixed_region
    from .scene import Box, SceneHints

    try:
        if not 1 <= grasps <= MAX_GRASPS:
            raise InputError(f"--grasps is {grasps}; it must be from 1 to {MAX_GRASPS}")
        if sum(choice is not None for choice in (object_id, point, mask)) > 1:
            raise InputError("choose the object by only one of --object-id, --point and --mask")
        if approach_direction and approach_angle is None:
            raise InputError("--approach-direction needs --approach-angle, the width of its cone")
        angle_rad = math.pi if approach_angle is None else approach_angle
        bounds = fixed_region(workspace) if workspace else None
        if not isinstance(bounds, Box | None):
            raise InputError("--workspace must be a box")
        hints = SceneHints(
            gravity=gravity,
            workspace=bounds,
            max_range_m=max_range,
            excluded=tuple(map(fixed_region, exclude or ())),
            plane=plane,
            object_only=object_only,
            target=point or object_id,
        )
        inference = Inference(
            out=out,
            grasps=grasps,
            seed=seed,
            hints=hints,
            options=GraspOptions(side.value, min_score, approach_direction, angle_rad),
            sensor_position=sensor_position,
            mask=mask,
            mask_info=mask_info,
            depth_scale=depth_scale,
            topic=topic,
            every=every,
            track=track,
            pictures=pictures.value,
            sampling={"steps": steps, "eta": eta, "samples": samples},
            weights=weights,
            device=device,
            threads=threads,
        )
        failures = inference.run(inputs)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    if failures:
        raise typer.Exit(1)
