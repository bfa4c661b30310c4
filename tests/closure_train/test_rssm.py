import numpy as np
import pytest

torch = pytest.importorskip("torch")

from torch import distributions  # noqa: E402
from torch.nn import functional  # noqa: E402

from closure_train.envs.testbeds import blobs, vectors  # noqa: E402
from closure_train.loop import seeded  # noqa: E402
from closure_train.loss import world_model_loss  # noqa: E402
from closure_train.models.codecs import PatchCodec  # noqa: E402
from closure_train.models.distributions import Categorical  # noqa: E402
from closure_train.models.heads import HeadShape, Readout  # noqa: E402
from closure_train.models.layers import GRU  # noqa: E402
from closure_train.models.rssm import RSSM  # noqa: E402
from closure_train.recipe import make_recipe  # noqa: E402
from validation.plain_rssm import PlainRSSM  # noqa: E402


@pytest.fixture(autouse=True)
def seed():
    with seeded(0):
        yield


def randomised(module):
    for parameter in module.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return module


def test_patch_products_are_convolutions():
    codec, frames = randomised(PatchCodec((16, 24, 3), 5, 7, 4)), torch.randn(6, 16, 24, 3)
    first = codec.first.weight.view(2, 3, 3, 4).permute(3, 2, 0, 1)
    merge = codec.merge.weight.view(2, 2, 4, 8).permute(3, 2, 0, 1)
    x = functional.silu(functional.conv2d(frames.permute(0, 3, 1, 2), first, codec.first.bias, stride=(2, 3)))
    x = functional.conv2d(x, merge, codec.merge.bias, stride=2)
    torch.testing.assert_close(codec.encode(frames.flatten(1), None), codec.embed(x.permute(0, 2, 3, 1).flatten(1)))


@pytest.mark.parametrize("frame", [(16, 24, 3), (20, 17, 1)])
def test_the_error_without_frames_equals_the_error_of_decoded_frames(frame):
    codec, features = randomised(PatchCodec(frame, 5, 7, 4)), torch.randn(6, 5)
    values, basis = torch.randn(6, 3), torch.randn(3, np.prod(frame))
    expected = (codec.decode(features) - values @ basis).square().sum(-1)
    for error in (codec.error(features, values, basis), codec.error(features, values @ basis, None)):
        torch.testing.assert_close(error, expected)
        found, wanted = (torch.autograd.grad(e.mean(), codec.last.weight, retain_graph=True) for e in (error, expected))
        torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(codec.encode(values, basis), codec.encode(values @ basis, None))


def test_the_cell_is_torchs_gru():
    cell, stock = randomised(GRU(5, 3, 2)), torch.nn.GRUCell(5, 5)
    stock.weight_ih.data, stock.bias_ih.data = cell.from_input.weight.T, cell.from_input.bias
    stock.weight_hh.data, stock.bias_hh.data = cell.from_state.weight.T, cell.from_state.bias
    h, z, action = torch.randn(4, 5), torch.randn(4, 3), torch.randn(4, 2)
    torch.testing.assert_close(cell(h, z, action), stock(torch.cat([z, action], -1), h))


def test_categorical_draws_are_one_hot_follow_their_masses_and_pass_gradients():
    latent = Categorical(1, 3, unimix=0.3)
    masses = latent.parameters(torch.tensor([0.0, -99.0, 0.0]).expand(20_000, 3)).requires_grad_()
    z = latent.sample(masses, torch.randn(20_000, 1))
    torch.testing.assert_close(z, functional.one_hot(z.argmax(-1), 3).float())
    torch.testing.assert_close(z.mean(0), torch.tensor([0.45, 0.1, 0.45]), atol=0.01, rtol=0)
    assert (torch.autograd.grad(z.sum(), masses)[0] == 1).all()


@pytest.mark.parametrize("latent", ["categorical", "gaussian"])
def test_the_loss_has_the_gradients_of_two_stopped_kl_terms(latent):
    recipe = make_recipe("vectors", latent=latent, reconstruction=0.0)
    model, batch = RSSM(recipe, (5,)), {"observations": torch.randn(8, 3, 5), "noise": torch.randn(8, 3, 4)}
    state = model.observe(batch["observations"], noise=batch["noise"])
    q, p = state.distribution, model.latent.parameters(model.prior(state.h))

    def kl(*pair):
        make = distributions.Categorical if latent == "categorical" else lambda x: distributions.Normal(*x.unbind(-2))
        return distributions.kl_divergence(*map(make, pair)).sum(-1)

    # At the median, half of the steps are free.
    free = float(kl(q, p).detach().quantile(0.5))
    expected = (0.5 * kl(q.detach(), p).clamp(min=free) + 0.1 * kl(q, p.detach()).clamp(min=free)).mean()
    found = world_model_loss(model, batch, make_recipe(recipe, free_nats=free))["loss"]
    weights = [model.prior[1].weight, model.posterior[1].weight]
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found, weights), torch.autograd.grad(expected, weights))


@pytest.mark.parametrize(("bins", "limit"), [(5, 2.0), (255, 20.0)])
def test_a_two_hot_head_starts_at_zero_and_is_optimal_at_the_target(bins, limit):
    head, x, target = (
        Readout(HeadShape(2, "z", bins, limit), 3, 4, False),
        torch.randn(1, 3),
        torch.tensor([[-1.3, 4.0]]),
    )
    assert (head(x) == 0).all()
    head.loss(x, target).sum().backward()
    # The gradient of cross-entropy is the prediction, here uniform, less the two-hot target.
    two_hot = (1 / bins - head.output.bias.grad).view(2, bins).clamp(min=0)
    assert (two_hot > 1e-6).sum(-1).tolist() == [2, 2]
    head.output.bias.data = torch.where(two_hot > 1e-6, two_hot, 1e-30).log().flatten()
    torch.testing.assert_close(head(x), target, atol=1e-4, rtol=0)
    assert head.loss(x, torch.tensor([[torch.nan, 1.0]]))[0, 0] == 0


@pytest.mark.parametrize("shape", [(6,), (16, 16, 2)])
@pytest.mark.parametrize("preset", ["pixels", "vectors", "dreamer"])
def test_single_steps_agree_with_sequences(preset, shape):
    model = RSSM(make_recipe(preset, deter=16, width=3), shape, 2, {"values": HeadShape(1, "hz")})
    observations, actions, noise = torch.randn(4, 3, np.prod(shape)), torch.randn(4, 3, 2), torch.randn(4, 3, 3)
    states, state = (
        model.observe(observations, actions, noise=noise),
        model.start(observations[:, 0], noise=noise[:, 0]),
    )
    state = model.step(state, actions[:, 0], observations[:, 1], noise=noise[:, 1])
    imagined = model.imagine(state, actions[:, 1:], noise=False)
    corrected = model.correct(imagined.at(0), observations[:, 2], noise=noise[:, 2])
    torch.testing.assert_close(corrected, states.at(2), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(imagined.h, model.imagine(state, -actions[:, 1:], noise=False).h)
    assert model.decode(imagined).shape == (4, 2, np.prod(shape))
    assert model.predict(imagined, "values").shape == (4, 2, 1)


@pytest.mark.parametrize(("testbed", "preset"), [(blobs(), "pixels"), (vectors(), "vectors")])
def test_the_benchmarks_baseline_has_the_same_weights(testbed, preset):
    recipe = make_recipe(preset)
    ours, plain = RSSM(recipe, testbed.observation_shape, 0, {"target": HeadShape(4)}), PlainRSSM(testbed, recipe)
    counts = [sum(p.numel() for p in model.parameters() if p.ndim > 1) for model in (ours, plain)]
    assert counts[0] == counts[1]
