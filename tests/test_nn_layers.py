"""The PyTorch layers, against literal references built on `unfold`."""

import copy
import itertools
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.func import functional_call

from edgeferns import EdgefernsError
from edgeferns.nn import FernConv1d, FernConv2d, FernLinear, training_steps

GEOMETRIES = [
    {"kernel_size": 3},
    {"kernel_size": (2, 3), "stride": (2, 1), "padding": (1, 2)},
    {"kernel_size": 3, "stride": 3, "padding": 2, "dilation": (2, 1)},
    {"kernel_size": 1, "stride": 2},
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    torch.set_num_threads(1)


def literal(layer, patch):
    """One patch through the ferns, node by node. Autograd gives the gradients that we mean."""
    total = layer.bias
    for fern in range(layer.n_ferns):
        margins = patch[layer.reads[fern]] - layer.thresholds[fern]
        margins = margins - nn.functional.pad(
            patch[layer.rivals[fern]], (0, layer.depth - layer.pairs)
        )
        leaf = sum(int(margin > 0) << level for level, margin in enumerate(margins))
        if layer.mode == "paper":
            weight = ((torch.tanh(margins).abs() - 1) ** 2).sum().sqrt()
            total = total + weight * layer.tables[fern, leaf]
            continue
        entries, step = layer.quantized()
        table = (entries[fern] - (2**layer.bits - 1) / 2) * step
        total = total + table[leaf] + layer.tables[fern, leaf] - layer.tables[fern, leaf].detach()
        for level, margin in enumerate(margins):
            soft = 0.5 + 0.5 * margin / (1 + margin.abs())
            change = table[leaf | 1 << level] - table[leaf & ~(1 << level)]
            total = total + (soft - soft.detach()) * change
    return total


@pytest.mark.parametrize("geometry", GEOMETRIES)
@pytest.mark.parametrize(
    ("mode", "dtype"), [("paper", torch.float64), ("hard", torch.float64), ("hard", torch.float32)]
)
def test_values_and_gradients_equal_the_literal_layer(geometry, mode, dtype):
    layer = FernConv2d(2, 19, **geometry, n_ferns=3, depth=4, mode=mode, dtype=dtype)
    nn.init.normal_(layer.bias)
    x = torch.randn(3, 2, 5, 4, dtype=dtype, requires_grad=True)
    patches = nn.functional.unfold(x, **geometry).transpose(1, 2)
    wanted = torch.stack([torch.stack([literal(layer, p) for p in image], 1) for image in patches])
    given = layer(x)
    assert given.shape == nn.Conv2d(2, 19, **geometry)(x.float()).shape and given.is_contiguous()

    direction = torch.randn_like(wanted)
    results = [
        (y, *torch.autograd.grad(y, (x, *layer.parameters()), direction))
        for y in (given.flatten(2), wanted)
    ]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda **kind: FernConv2d(2, 3, 2, padding=1, **kind), (2, 2, 3, 3)),
        (lambda **kind: FernConv1d(2, 3, 3, stride=2, **kind), (2, 2, 7)),
        (lambda **kind: FernLinear(5, 3, **kind), (2, 2, 5)),
    ],
)
def test_the_papers_mode_passes_gradcheck(layer, shape):
    layer = layer(n_ferns=3, mode="paper", dtype=torch.float64)
    names, values = zip(*layer.named_parameters(), strict=True)

    def call(x, *values):
        return functional_call(layer, dict(zip(names, values, strict=True)), x)

    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(call, (x, *values))


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("size", "padding"), list(itertools.product((3, 4), ("same", "valid", 2))))
def test_a_signal_is_read_where_conv1d_reads_it(size, padding):
    layer = FernConv1d(2, 1, size, padding=padding, dilation=3, n_ferns=1, depth=1, pairs=0)
    twin = nn.Conv1d(2, 1, size, padding=padding, dilation=3, bias=False)
    twin.weight.data = nn.functional.one_hot(layer.reads[0], 2 * size).view(1, 2, size).float()
    layer.tables.data = torch.tensor([[[-1.0], [1.0]]])
    x = torch.randn(4, 2, 20)
    assert torch.equal(layer(x) > 0, twin(x) > layer.thresholds)
    assert torch.equal(layer(x[0]), layer(x)[0])


def test_a_linear_layer_is_a_convolution_of_one_pixel():
    linear, convolution = FernLinear(7, 4), FernConv2d(7, 4, 1)
    convolution.load_state_dict(linear.state_dict())
    x = torch.randn(5, 7)
    assert torch.equal(linear(x), convolution(x[:, :, None, None]).flatten(1))
    assert linear(x[:0]).shape == (0, 4) and linear(x[0]).shape == (4,)


@pytest.mark.parametrize("mode", ["hard", "paper"])
def test_pytorchs_conventions(mode, tmp_path):
    layer, other = (FernConv2d(3, 8, 3, bias=False, mode=mode) for _ in range(2))
    x = torch.randn(2, 3, 6, 6)
    assert not torch.equal(layer(x), other(x))
    torch.save(layer.state_dict(), tmp_path / "state.pt")
    other.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    assert torch.equal(layer(x), other(x))
    assert torch.equal(layer(x), layer(x.to(memory_format=torch.channels_last)))
    for dtype in (torch.float64, torch.float16, torch.bfloat16):
        cast = copy.deepcopy(layer).to(dtype)
        cast(x.to(dtype).requires_grad_()).sum().backward()
        assert cast.tables.grad.dtype == cast(x.to(dtype)).dtype == dtype
    assert layer.to("meta")(x.to("meta")).shape == (2, 8, 4, 4)


def test_threads_change_nothing():
    layer, x = FernConv2d(2, 5, 3), torch.randn(7, 2, 6, 6, requires_grad=True)
    results = []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results.append(torch.autograd.grad(layer(x).square().sum(), (x, *layer.parameters())))
        assert torch.get_num_threads() == threads
    torch.set_num_threads(1)
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)


def test_hard_tables_have_as_many_levels_as_their_bits_allow():
    for bits in (1, 2, 4):
        layer = FernLinear(20, 200, n_ferns=1, depth=5, bits=bits)
        assert len(layer(torch.randn(500, 20)).unique()) == 2**bits


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: FernConv2d(2, 2, 3, groups=2), "no groups"),
        (lambda: FernConv2d(2, 2, 3, stride=0), "size 0"),
        (lambda: FernConv2d(2, 2, (3, 3, 3)), "cannot take"),
        (lambda: FernConv2d(2, 2, 3, padding="full"), "'full'"),
        (lambda: FernConv2d(2, 2, 3, 2, "same"), "stride of 1"),
        (lambda: FernConv2d(2, 2, 3, depth=13), "depth is 13"),
        (lambda: FernConv2d(2, 2, 3, mode="soft"), "hard or paper"),
        (lambda: FernConv2d(2, 2, 3, bits=3), "not 3"),
        (lambda: FernLinear(4, 2, pairs=1), "kernel above 1"),
        (lambda: FernConv2d(2, 2, 3)(torch.zeros(1, 3, 5, 5)), "takes 2 channels"),
        (lambda: FernConv2d(2, 2, 3)(torch.zeros(1, 2, 2, 5)), "larger than the padded"),
        (lambda: FernLinear(4, 2)(torch.zeros(1, 5)), "takes 4 features"),
    ],
)
def test_bad_arguments_are_named(make, cause):
    with pytest.raises(EdgefernsError, match=cause):
        make()


def test_training_shifts_each_sample_by_itself():
    seen = []
    net = nn.Sequential(nn.Flatten(), FernLinear(49, 2))
    net.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    X = torch.zeros(200, 1, 7, 7, dtype=torch.uint8)
    X[:, 0, 3, 3] = 1
    list(training_steps(net, X, [0, 1] * 100, 1, shift=1))
    places = torch.cat(seen).nonzero()[:, 2:].tolist()
    assert len(places) == 200 and not net.training
    assert set(map(tuple, places)) == set(itertools.product((2, 3, 4), repeat=2))


def test_without_torch_the_import_says_how_to_get_it():
    program = "import sys; sys.modules['torch'] = None; import edgeferns.nn"
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "[nn]" in errors.splitlines()[-1]
