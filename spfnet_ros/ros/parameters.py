"""ROS parameters, declared from the settings."""

from difflib import get_close_matches

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from spfnet_ros.errors import InputError
from spfnet_ros.settings import NodeSettings, allowed_values


def declare_settings(node: Node) -> NodeSettings:
    """`node` must have been made with `automatically_declare_parameters_from_overrides`."""
    given = {name: value.value for name, value in node.get_parameters_by_prefix("").items()}
    fields = NodeSettings.model_fields
    # A file for many nodes holds others' parameters too, so only a near miss counts as a typo.
    for name in given.keys() - fields.keys():
        if meant := get_close_matches(name, fields, n=1, cutoff=0.85):
            raise InputError(f"there is no parameter {name!r}; did you mean {meant[0]!r}?")
    settings = NodeSettings(**{name: given[name] for name in given.keys() & fields.keys()})

    for name, field in fields.items():
        if name in given:
            node.undeclare_parameter(name)
        descriptor = ParameterDescriptor(
            description=field.description,
            additional_constraints=allowed_values(name),
            read_only=True,
            dynamic_typing=True,  # some settings take a word or a truth value
        )
        value = getattr(settings, name)
        value = (list(value) or "") if isinstance(value, tuple) else value
        node.declare_parameter(name, value, descriptor, ignore_override=True)
    return settings
