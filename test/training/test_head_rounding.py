"""The last layer is rounded once, in training, with less harm than an engine would do."""

import torch
from support.networks import as_images

from spfnet_ros.network.spfnet_d.int8 import weight_steps
from spfnet_ros.network.spfnet_d.network import Architecture, SpfnetD
from spfnet_ros.training.head_rounding import round_head


def plainly_rounded(weights):
    steps = weight_steps(weights).view(-1, 1, 1, 1)
    return (weights / steps).round() * steps


@torch.no_grad()
def test_a_rounded_head_stays_as_it_is_and_errs_less_on_another_frame():
    torch.manual_seed(0)
    network = SpfnetD(Architecture())
    weights = torch.nn.init.normal_(network.head.weight).clone()
    known, other = (
        as_images(torch.randint(256, (128, 128, 3)).byte(), 2 + 0.01 * torch.randn(128, 128))
        for _ in range(2)
    )

    def answer():
        return network.encode(network.prepare(other)).head

    exact = answer()
    network.head.weight.copy_(plainly_rounded(weights))
    plain_error = (answer() - exact).std()
    network.head.weight.copy_(weights)
    round_head(network, [(known,)])
    assert (answer() - exact).std() < 0.7 * plain_error
    torch.testing.assert_close(plainly_rounded(network.head.weight), network.head.weight)
