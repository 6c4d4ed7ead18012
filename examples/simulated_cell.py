"""What stands in for a real robot in clear_table.py: PyBullet's KUKA iiwa, a hand and a camera.

In the cell's frame the table is z = 0, and the arm stands over the origin.
"""

import tempfile
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pybullet
import pybullet_data
from PIL import Image
from pybullet_utils.bullet_client import BulletClient
from scipy.optimize import least_squares

DATA = Path(pybullet_data.getDataPath())
ARM, FLANGE = range(7), 7
PEDESTAL_M, SHOULDER_M, ARM_LINK_M = 0.1, (0, 0, 0.46), (0.07, 0.2)
PARKED = np.array([1.4, 0.35, 0, -1.5, 0, 1.25, 0])
EYE_M, MIDDLE_M = np.array([0.45, -0.4, 0.65]), np.array([0.72, 0, 0])
STEP_S, STEPS_PER_FRAME = 1 / 240, 36
TORQUE_NM, SPEED_RAD_S, MASS_KG, OBJECT_FRICTION = 0.5, 1.0, 0.2, 0.8


def arm_with_hand(hand, mount):
    """One URDF, with the hand's root link at `mount` on the flange: x, y, z, roll, pitch, yaw."""
    files = DATA / "kuka_iiwa" / "model.urdf", Path(hand).resolve()
    robot, fingers = (ElementTree.parse(file).getroot() for file in files)
    for file, tree in zip(files, (robot, fingers), strict=True):
        for mesh in tree.iter("mesh"):
            mesh.set("filename", str(file.parent / mesh.get("filename")))
    children = {child.get("link") for child in fingers.iter("child")}
    (root,) = {link.get("name") for link in fingers.findall("link")} - children
    xyz, rpy = (" ".join(map(str, part)) for part in (mount[:3], mount[3:]))
    joints = f"""<robot><link name="flange"/>
    <joint name="flange" type="fixed"><parent link="lbr_iiwa_link_7"/><child link="flange"/>
      <origin xyz="0 0 0.045"/></joint>
    <joint name="mount" type="fixed"><parent link="flange"/><child link="{root}"/>
      <origin xyz="{xyz}" rpy="{rpy}"/></joint></robot>"""
    robot.extend([*ElementTree.fromstring(joints), *fingers])
    # Bullet would give each link that has no inertia a kilogram.
    light = '<inertial><mass value="0.03"/><inertia ixx="1" iyy="1" izz="1"/></inertial>'
    for link in robot.findall("link"):
        if link.find("inertial") is None:
            link.append(ElementTree.fromstring(light))
    return ElementTree.tostring(robot)


class Cell:
    def __init__(self, hand, mount=(0, 0, 0, 0, 0, 0), film=False):
        self.sim = sim = BulletClient(pybullet.DIRECT)
        # With Bullet's usual 50 iterations, friction creeps, and firmly held things slide out.
        sim.setPhysicsEngineParameter(
            fixedTimeStep=STEP_S, numSolverIterations=300, enableFileCaching=0
        )
        sim.setGravity(0, 0, -9.8)
        self.table = self._add(0, (0.5, 0, -0.02), (0.9, 0.86, 0.78), halfExtents=(0.7, 0.5, 0.02))
        self._add(0, (0, 0, 0), (0.4, 0.4, 0.4), halfExtents=(0.13, 0.13, PEDESTAL_M))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "robot.urdf").write_bytes(arm_with_hand(hand, mount))
            self.robot = sim.loadURDF(f"{folder}/robot.urdf", (0, 0, PEDESTAL_M), useFixedBase=True)
        joints = [sim.getJointInfo(self.robot, n) for n in range(sim.getNumJoints(self.robot))]
        self._numbers = {joint[1].decode(): joint[0] for joint in joints}
        self._limits = np.array([joints[n][8:10] for n in ARM]).T
        for link in range(FLANGE, len(joints)):
            sim.changeDynamics(self.robot, link, lateralFriction=1.0)
            sim.changeVisualShape(self.robot, link, rgbaColor=(0.3, 0.33, 0.38, 1))
            sim.setCollisionFilterPair(self.robot, self.table, link, -1, 1)
        view = np.reshape(sim.computeViewMatrix(EYE_M, MIDDLE_M, (0, 0, 1)), (4, 4)).T
        self.cell_from_camera = np.linalg.inv(view) @ np.diag([1, -1, -1, 1])
        self.objects, self._frames, self._steps, self._open = [], [] if film else None, 0, {}
        self.park()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sim.disconnect()

    def _add(self, mass_kg, position, colour, shape=pybullet.GEOM_BOX, **size):
        body = self.sim.createMultiBody(
            mass_kg, self.sim.createCollisionShape(shape, **size), basePosition=position
        )
        self.sim.changeVisualShape(body, -1, rgbaColor=(*colour, 1))
        self.sim.changeDynamics(body, -1, lateralFriction=OBJECT_FRICTION)
        return body

    def lay_table(self):
        """A carton, a tin, a ball and a block."""
        tin, ball = pybullet.GEOM_CYLINDER, pybullet.GEOM_SPHERE
        self.objects = [
            self._add(MASS_KG, (0.72, 0.15, 0.06), (0.9, 0.7, 0.2), halfExtents=(0.02, 0.04, 0.06)),
            self._add(MASS_KG, (0.56, 0.1, 0.045), (0.8, 0.3, 0.3), tin, radius=0.032, height=0.09),
            self._add(MASS_KG, (0.58, -0.1, 0.033), (0.4, 0.7, 0.3), ball, radius=0.033),
            self._add(MASS_KG, (0.73, -0.04, 0.025), (0.3, 0.5, 0.9), halfExtents=(0.025,) * 3),
        ]

    def _render(self, eye_m, target_m, width, height):
        """Colour and depth, in a view that is 45° high."""
        view = self.sim.computeViewMatrix(eye_m, target_m, (0, 0, 1))
        lens = self.sim.computeProjectionMatrixFOV(45, width / height, 0.1, 10)
        colour, depth = self.sim.getCameraImage(width, height, view, lens)[2:4]
        depth_m = 1 / (10 - 9.9 * np.reshape(depth, (height, width)))
        return np.reshape(colour, (height, width, 4)).astype(np.uint8)[..., :3], depth_m

    def cloud(self):
        """(480, 640, 3) in the camera's optical frame."""
        depth_m = self._render(EYE_M, MIDDLE_M, 640, 480)[1]
        depth_m[depth_m > 5] = np.nan
        v, u = (np.indices(depth_m.shape) - [[[239]], [[320]]]) * np.tan(np.pi / 8) / 240
        return np.dstack([u * depth_m, v * depth_m, depth_m]).astype(np.float32)

    def _set_arm(self, angles):
        self.sim.resetJointStatesMultiDof(self.robot, ARM, angles[:, None].tolist())
        self._drive_arm(angles)

    def park(self):
        self._set_arm(PARKED)

    def _drive_arm(self, angles):
        self._angles = angles
        self.sim.setJointMotorControlArray(
            self.robot, ARM, pybullet.POSITION_CONTROL, angles, positionGains=[0.5] * 7
        )

    def _reach(self, pose, guess):
        """Angles near `guess` that put the flange at a pose with the arm off the table, or None."""

        def errors(angles):
            self.sim.resetJointStatesMultiDof(self.robot, ARM, angles[:, None].tolist())
            position, quaternion = self.sim.getLinkState(self.robot, FLANGE, 0, 1)[4:6]
            turn = np.reshape(self.sim.getMatrixFromQuaternion(quaternion), (3, 3)) - pose[:3, :3]
            return np.hstack([position - pose[:3, 3], 0.2 * turn.ravel(), 0.002 * (angles - guess)])

        # PyBullet's link poses are in single precision, which a finer step would not see. Angles
        # are kept away from zero because scipy's step is a share of each.
        found = least_squares(
            lambda shifted: errors(shifted - 10), guess + 10, bounds=self._limits + 10,
            diff_step=1e-4, max_nfev=30, ftol=1e-3,
        ).x - 10  # fmt: skip
        if np.abs(errors(found)[:12]).max() > 0.001:
            return None
        near = self.sim.getClosestPoints(self.robot, self.table, 0.005)
        return None if any(0 < point[3] < FLANGE for point in near) else found

    def plan(self, *poses):
        """The angles at the first flange pose, and along a straight line to each next one."""
        shares = np.linspace(0, 1, 5)[1:]
        line = [a + share * (b - a) for a, b in pairwise(poses) for share in shares]
        bearing = np.arctan2(poses[0][1, 3], poses[0][0, 3])
        try:
            for roll, spin in ((0, 0), (0, 2.2), (0, -2.2), (1.5, 0), (-1.5, 0)):
                path = [self._reach(poses[0], np.array([bearing, 0.5, 0, -1.4, roll, 1.0, spin]))]
                while path[-1] is not None and len(path) <= len(line):
                    path.append(self._reach(line[len(path) - 1], path[-1]))
                if path[-1] is not None and np.abs(np.diff(path, axis=0)).max() < 0.4:
                    return [path[0], *np.reshape(path[1:], (-1, len(shares), 7))]
            return None
        finally:
            self._set_arm(self._angles)

    def travel(self, angles, hand_positions):
        """In place of a planner's move through free space, the robot is simply put there."""
        self._open, before = hand_positions, self._angles
        for name, position in hand_positions.items():
            self.sim.resetJointState(self.robot, self._numbers[name], position)
        self._drive_hand(hand_positions)
        for share in np.linspace(0, 1, 7)[1:]:
            arc = np.array([0, -1.2, 0, 0, 0, 0, 0]) * share * (1 - share)
            self._set_arm(before + share * (angles - before) + arc)
            self._film()

    def follow(self, path, seconds=0.6):
        """Drive the arm through some angles, starting and stopping smoothly."""
        path, times = np.vstack([self._angles, path]), np.linspace(0, np.pi, int(seconds / STEP_S))
        for along in (len(path) - 1) * (1 - np.cos(times)) / 2:
            self._drive_arm(np.array([np.interp(along, range(len(path)), j) for j in path.T]))
            self.wait(STEP_S)

    def _drive_hand(self, positions):
        for name, position in positions.items():
            self.sim.setJointMotorControl2(
                self.robot, self._numbers[name], pybullet.POSITION_CONTROL, position,
                force=TORQUE_NM, maxVelocity=SPEED_RAD_S,
            )  # fmt: skip

    def move_hand(self, positions):
        """Drive the fingers, with a torque limit."""
        self._drive_hand(positions)
        self.wait(0.4)

    def wait(self, seconds):
        for _ in range(round(seconds / STEP_S)):
            self.sim.stepSimulation()
            self._steps += 1
            if self._steps % STEPS_PER_FRAME == 0:
                self._film()

    def put_away(self):
        """Rise, swing past the table's edge, and let go."""
        self.follow([np.array([self._angles[0], *PARKED[1:4], *self._angles[4:]])], 0.6)
        self.follow([np.array([PARKED[0], *self._angles[1:]])], 1.0)
        self.move_hand(self._open)
        self.wait(0.3)
        for body in list(self.objects):
            if self.sim.getBasePositionAndOrientation(body)[0][2] < -0.05:
                self.remove(body)

    def remove(self, body):
        self.objects.remove(body)
        self.sim.removeBody(body)

    def _film(self):
        if self._frames is not None:
            colour = self._render((1.45, -0.55, 0.7), (0.42, 0.1, 0.24), 640, 480)[0]
            self._frames.append(Image.fromarray(colour).resize((400, 300), Image.BOX))

    def save_film(self, path):
        palette = self._frames[0].quantize(96, Image.Quantize.FASTOCTREE)
        first, *rest = (f.quantize(palette=palette, dither=Image.Dither.NONE) for f in self._frames)
        first.save(path, save_all=True, append_images=rest, duration=110, loop=0)
