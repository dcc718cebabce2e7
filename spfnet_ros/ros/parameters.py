"""ROS parameters, declared from the settings."""

from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node

from spfnet_ros.errors import SpfnetError
from spfnet_ros.presets.parameter_files import refuse_typos
from spfnet_ros.settings import NodeSettings, allowed_values, as_text


class Parameters:
    def __init__(self, node: Node, on_change: Callable[[NodeSettings, NodeSettings], None]) -> None:
        """`node` must have been made with `automatically_declare_parameters_from_overrides`.

        `on_change` gets the old and the new settings, and refuses them by raising.
        """
        self._node, self._on_change = node, on_change
        self.current = _declare(node)
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: list[Any]) -> SetParametersResult:
        changes = {p.name: p.value for p in parameters if p.name in NodeSettings.model_fields}
        try:
            settings = NodeSettings(**self.current.model_dump() | changes)
            self._on_change(self.current, settings)
        except SpfnetError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.current = settings
        for name in changes:
            self._node.get_logger().info(f"{name} is now {as_text(getattr(settings, name))}")
        return SetParametersResult(successful=True)


def _declare(node: Node) -> NodeSettings:
    given = {name: value.value for name, value in node.get_parameters_by_prefix("").items()}
    fields = NodeSettings.model_fields
    refuse_typos(given, fields)
    settings = NodeSettings(**{name: given[name] for name in given.keys() & fields.keys()})

    for name, field in fields.items():
        if name in given:
            node.undeclare_parameter(name)
        descriptor = ParameterDescriptor(
            description=field.description,
            additional_constraints=allowed_values(name),
            dynamic_typing=True,  # some settings take a word or a truth value
        )
        value = getattr(settings, name)
        value = (list(value) or "") if isinstance(value, tuple) else value
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    return settings
