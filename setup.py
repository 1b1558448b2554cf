"""pyproject.toml cannot both find packages and add one: kernels/ is installed inside fastmeta."""

from setuptools import find_packages, setup

setup(
    packages=[*find_packages(include=["fastmeta*"]), "fastmeta.kernels"],
    package_dir={"fastmeta.kernels": "kernels"},
)
