"""Maps the two source folders onto one Python package; the metadata is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=[
        *find_packages(include=["s2hgrasp_ros", "s2hgrasp_ros.*"]),
        *(f"s2hgrasp_ros.{name}" for name in find_packages(include=["training", "training.*"])),
    ],
    package_dir={"s2hgrasp_ros": "s2hgrasp_ros", "s2hgrasp_ros.training": "training"},
    package_data={"": ["assets/*", "*.html", "*.safetensors", "py.typed"]},
)
