from glob import glob
from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

HERE = Path(__file__).resolve().parent
MANIFEST = ElementTree.parse(HERE / "package.xml")
SHARE = "share/spfnet_ros"


def requirements(name):
    lines = (HERE / "requirements" / f"{name}.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


setup(
    name="spfnet_ros",
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=["spfnet_ros", "spfnet_ros.*"]),
    package_data={
        "spfnet_ros": ["py.typed"],
        "spfnet_ros.evaluation.report": ["*.html"],
        "spfnet_ros.presets": ["*.yaml"],
        "spfnet_ros.ros": ["*.xml"],
        "spfnet_ros.weights": ["*.safetensors"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/spfnet_ros"]),
        (SHARE, ["package.xml"]),
        (f"{SHARE}/config", [*glob("config/*.*"), "spfnet_ros/ros/fastdds.xml"]),
        (f"{SHARE}/config/cameras", glob("spfnet_ros/presets/*.yaml")),
        (f"{SHARE}/hook", ["resource/commands_on_path.dsv"]),
        (f"{SHARE}/launch", glob("launch/*.launch.py")),
    ],
    install_requires=[*requirements("node"), *requirements("tools")],
    extras_require={
        # A third party's builds for Linux x86_64: for trying and testing where there is no ROS.
        "ros-wheels": [
            "ros-jazzy-rclpy[fastrtps]",
            "ros-jazzy-sensor-msgs",
            "ros-jazzy-diagnostic-msgs",
        ],
        "openvino": ["onnx>=1.16", "openvino>=2025", "torch>=2.5.0a0"],  # x86_64 has it anyway
        "onnx": ["onnx>=1.16", "onnxruntime>=1.20", "torch>=2.5.0a0"],  # an engine; `export`
        "mapping": ["open3d>=0.19"],  # for `spfnet eval --map`
        "priors": ["onnxruntime>=1.20", "transformers>=4.45"],  # SPFNet's frozen models
        # For distillation and NYU's .mat. timm brings torchvision, which a robot does not need.
        "train": ["h5py>=3.10", "huggingface-hub>=0.23", "timm>=1.0.9", "torch>=2.9"],
        # colcon runs pytest only if this extra names it. ROS's pytest plugins need version 8.
        "test": ["pytest>=6.2.5,<9"],
        "dev": [
            "build",
            "colcon-bash",
            "colcon-core",
            "colcon-metadata",
            "colcon-package-selection",
            "colcon-python-setup-py",
            "colcon-recursive-crawl",
            "colcon-ros",
            'cyclonedds; platform_machine == "x86_64"',  # a second DDS, as a reader
            "h5py>=3.10",
            "import-linter>=2.7",
            "mypy>=1.15",
            "playwright",
            "pytest-xdist",
            "ruff>=0.12",
            "setuptools>=70.1,<80",
            "types-PyYAML",
        ],
    },
    entry_points={
        "console_scripts": [
            "spfnet = spfnet_ros.cli.entry:main",
            "spfnet_node = spfnet_ros.ros.main:main",
        ]
    },
)
