"""From the network's answer to the depth that a map gets."""
