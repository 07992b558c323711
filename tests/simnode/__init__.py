"""A simulated GPU node. NVIDIA's driver is fake; everything above it is real."""

from tests.simnode.layouts import LAYOUTS
from tests.simnode.node import Node
from tests.simnode.topology import Topology, uuid

__all__ = ["LAYOUTS", "Node", "Topology", "uuid"]
